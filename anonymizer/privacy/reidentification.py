"""Re-identification attacks: each probe is matched to the nearest face of a gallery."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Sequence

import numpy as np

from anonymizer.detection import SURE, Detector
from anonymizer.methods import Method
from anonymizer.pipeline import Anonymizer
from anonymizer.privacy.recognisers import FacePicture, Recogniser
from anonymizer.tracking import Face, Persona
from veilwing_core.frames import RawFrame

_FRESH_DRAWS = 120  # with only 60, a true rate of 5% would read above 10% on one run in thirty


@dataclass(frozen=True, eq=False)
class Probe:
    """One sighting, cut out by ground truth."""

    person: int  # their place in the gallery
    raw: FacePicture
    anonymized: np.ndarray  # the same cut, as it left the anonymizer
    faces: Sequence[Face]  # what the anonymizer had found there, in the cut's pixels


@dataclass(frozen=True, eq=False)
class Attack:
    recogniser: str
    gallery: str  # "clear" or "anonymized"
    hits: np.ndarray  # for each anonymized probe
    raw_hits: np.ndarray  # for each probe before anonymizing, against the clear gallery


@dataclass(frozen=True, eq=False)
class Reidentification:
    people: np.ndarray  # who each anonymized probe is
    raw_people: np.ndarray
    still_faces: np.ndarray  # for each anonymized probe
    fresh_draws: int
    attacks: list[Attack]


@dataclass(frozen=True)
class Attacker:
    """Knows the anonymizer, and has a clear picture of everyone."""

    recognisers: Sequence[Recogniser]
    detector: Detector
    method: Method

    def attack(
        self,
        gallery: Sequence[FacePicture],
        probes: Sequence[Probe],
        rng: np.random.Generator,
        progress: Callable[[float], None],
    ) -> Reidentification:
        rounds = -(-_FRESH_DRAWS // len(probes))
        images = [probe.anonymized for probe in probes]
        images += [self._drawn_again(probe, rng) for _ in range(rounds) for probe in probes]
        people = np.array([probe.person for probe in probes] * (1 + rounds))
        anonymized = [self._found(image, probe.raw) for image, probe in zip(images, list(probes) * (1 + rounds))]
        sets = [
            anonymized,
            [self._found(probe.raw.image, probe.raw) for probe in probes],
            [self._found(face.image, face) for face in gallery],
            [self._found(self._anonymized(face.image, rng), face) for face in gallery],
        ]
        attacks = []
        for number, recogniser in enumerate(self.recognisers):
            embeddings = []
            for done, pictures in enumerate(sets, 1):
                embeddings.append(np.array([recogniser(picture) for picture, _ in pictures]))
                progress((number + done / len(sets)) / len(self.recognisers))
            hidden, raw, clear_gallery, anonymized_gallery = embeddings
            raw_hits = nearest(raw, clear_gallery) == people[: len(probes)]
            for name, known in (("clear", clear_gallery), ("anonymized", anonymized_gallery)):
                attacks.append(Attack(recogniser.name, name, nearest(hidden, known) == people, raw_hits))
        still_faces = np.array([found for _, found in anonymized])
        return Reidentification(people, people[: len(probes)], still_faces, rounds * len(probes), attacks)

    def _drawn_again(self, probe: Probe, rng: np.random.Generator) -> np.ndarray:
        """The same finds with other identities, so a face that was missed stays missed."""
        faces = [replace(face, persona=Persona(int(rng.integers(2**63)))) for face in probe.faces]
        return self.method.conceal(probe.raw.image, faces)

    def _anonymized(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        anonymizer = Anonymizer(self.detector, self.method, int(rng.integers(2**63)))
        return anonymizer(RawFrame(0, (image,))).frame.images[0]

    def _found(self, image: np.ndarray, truth: FacePicture) -> tuple[FacePicture, bool]:
        """Aligned by the detector where it finds this face, and by ground truth where it does not."""
        centre = truth.points.mean(axis=0)
        for face in self.detector(image):
            if face.score >= SURE and (face.box[:2] < centre).all() and (centre < face.box[2:]).all():
                return FacePicture(image, face.points), True
        return FacePicture(image, truth.points), False


def nearest(probes: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    return np.linalg.norm(probes[:, None] - gallery, axis=2).argmin(axis=1)
