"""Runs one person's pictures through every anonymization method, and keeps only what scoring needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilwing.anonymizer.detection.detector import Detection
from veilwing.anonymizer.footage.pictures import read_picture
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.privacy.face_observation import FaceObservation, FaceObserver
from veilwing.anonymizer.privacy.flicker import flicker, handheld_clip
from veilwing.scenarios.experiments.evaluation.bodies import BodyObservation, BodyObserver, BodySubject
from veilwing.scenarios.experiments.evaluation.methods_under_test import RAW, MethodUnderTest
from veilwing.scenarios.experiments.evaluation.people import Person

_NEARLY_AS_FRONTAL_DEG = 15
_FLICKER_PEOPLE, _THUMBNAIL_PEOPLE = 30, 60
_REALISM_PEOPLE, _REALISM_PROBES = 100, 2  # it is slow, so it gets a sample
_THUMBNAIL_PX, _CLIP_PX = 176, 224


@dataclass(frozen=True, eq=False)
class Trial:
    """The observations of one method on one person. In each list of pictures the gallery picture comes first."""

    looks: list[list[FaceObservation]]  # by draw and picture; the probes of a draw share one synthetic identity
    labels: list[list[np.ndarray]]  # of each picture, for each recogniser
    surroundings: list[list[np.ndarray]]
    bodies: list[list[BodyObservation]]  # by draw and picture
    flicker: np.ndarray  # rows of raw and anonymized
    thumbnail: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Subject:
    """One person's skin tone (individual typology angle, degrees) and trials, raw and under each method."""

    skin_angle: float
    raw: Trial
    trials: list[Trial]  # for each contender


@dataclass(frozen=True, eq=False)
class _Sample:
    name: Path
    image: np.ndarray
    face: Detection
    body: BodySubject


@dataclass(frozen=True)
class TrialRunner:
    """Runs the trials for the people in `folder`."""

    folder: Path
    observer: FaceObserver
    body_observer: BodyObserver
    methods_under_test: Sequence[MethodUnderTest]
    seed: int

    def run(self, person: Person) -> Subject:
        """Runs the raw control and every method on one person. The first near-frontal picture is the gallery's."""
        images = [read_picture(self.folder / name) for name in person.pictures]
        samples = [
            _Sample(name, image, self.observer.subject(image), self.body_observer.subject(image))
            for name, image in zip(person.pictures, images)
        ]
        head_angles = [self.observer.pose(sample.image, sample.face).turn_deg for sample in samples]
        samples.insert(0, samples.pop(int(np.argmax(head_angles <= np.min(head_angles) + _NEARLY_AS_FRONTAL_DEG))))
        raw, *trials = (
            self._trial(method_under_test, person, samples) for method_under_test in (RAW, *self.methods_under_test)
        )
        return Subject(self.observer.skin_angle(samples[0].image, samples[0].face), raw, trials)

    def _trial(self, method_under_test: MethodUnderTest, person: Person, samples: list[_Sample]) -> Trial:
        rng, observer = np.random.default_rng([self.seed, person.number]), self.observer
        looks: list[list[FaceObservation]] = []
        bodies: list[list[BodyObservation]] = []
        realism_probes = _REALISM_PROBES if person.number < _REALISM_PEOPLE else 0
        judged = rng.permutation(range(1, len(samples)))[:realism_probes]
        gallery_seeds, probe_seeds = rng.integers(2**63, size=(method_under_test.draws, 2)).T.tolist()
        draws_by_picture = [
            method_under_test.anonymized(sample.name, sample.image, probe_seeds if number else gallery_seeds)
            for number, sample in enumerate(samples)
        ]
        for draw in zip(*draws_by_picture):
            pictures = [(image, sample.face) for image, sample in zip(draw, samples)]
            looks.append([observer.look(*each, not looks and n in judged) for n, each in enumerate(pictures)])
            bodies.append(self.body_observer.look(draw, [each.body for each in samples]))
        changes = np.zeros((0, 2))
        if method_under_test.for_video and person.number < _FLICKER_PEOPLE:
            clip = handheld_clip(_head_crop(samples[0].image, samples[0].face, _CLIP_PX), rng)
            changes = flicker(method_under_test.for_video(int(rng.integers(2**63))), clip)
        shown = pictures[-1 - person.number % len(pictures)]
        return Trial(
            looks,
            [observer.labels_only(*picture) for picture in pictures],
            [observer.surroundings_only(*picture) for picture in pictures],
            bodies,
            changes,
            _head_crop(*shown, _THUMBNAIL_PX) if person.number < _THUMBNAIL_PEOPLE else None,
        )


def _head_crop(image: np.ndarray, face: Detection, size: int) -> np.ndarray:
    side = min(1.7 * max(face.box[2:] - face.box[:2]), *image.shape[:2])
    centre = np.clip((face.box[:2] + face.box[2:]) / 2, side / 2, np.array(image.shape[1::-1]) - side / 2)
    return Crop(centre - 0.5, side, size).cut(image)
