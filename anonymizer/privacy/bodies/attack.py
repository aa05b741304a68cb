"""Re-identification attacks on whole people: each probe is matched to the most similar picture in a gallery."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Callable, Sequence

import cv2
import numpy as np

from veilwing.anonymizer.body.person import Person
from veilwing.anonymizer.privacy.attacks import pooled_attack
from veilwing.anonymizer.privacy.bodies.picture import BodyPicture
from veilwing.anonymizer.privacy.bodies.recognisers import PersonRecogniser
from veilwing.anonymizer.privacy.gallery_cache import NO_CACHE, GalleryCache, gallery_seeds
from veilwing.anonymizer.privacy.reidentification import Attack, KnownAnonymizer, anonymized_picture, fresh_draws
from veilwing.core.threads import ordered_map, parallel_map

_PICTURES_A_JOB = 16


@dataclass(frozen=True, eq=False)
class ProbeScene:
    """The raw frame around a probe, with the people whom the anonymizer replaced there."""

    image: np.ndarray
    window: tuple[slice, slice]  # the probe's place in it
    people: Sequence[Person]


@dataclass(frozen=True, eq=False)
class BodyProbe:
    """One appearance of a person, cropped from the raw and the anonymized frame at their ground-truth box."""

    person: int  # index into the gallery
    raw: BodyPicture
    anonymized: BodyPicture
    scene: ProbeScene | None = None  # None where no figure was drawn, so that there is nothing to draw again


@dataclass(frozen=True)
class BodyAttacker:
    """An adversary who can run the anonymizer, and has pictures of every person in the clothes of that day."""

    recognisers: Sequence[PersonRecogniser]
    anonymizer: KnownAnonymizer

    def attack(
        self,
        gallery: Sequence[Sequence[BodyPicture]],
        probes: Sequence[BodyProbe],
        rng: np.random.Generator,
        progress: Callable[[float], None],
        other_clothes: Sequence[BodyPicture] = (),
        cache: GalleryCache = NO_CACHE,
    ) -> list[Attack]:
        """Matches the probes, singly and pooled by person, against the clear and the anonymized gallery.

        The gallery has the same number of views of each person. The raw probes are the control. With a picture of
        each person in `other_clothes`, it also links the probes to those, anonymized as on another flight.

        A track keeps one figure, which may resemble its person by chance. So the probes are also drawn again with
        fresh figures, to enlarge the sample.
        """
        clear, people = list(chain.from_iterable(gallery)), np.array([probe.person for probe in probes])
        both_days = [*clear, *other_clothes]
        images, seeded = [each.image for each in both_days], list(zip(both_days, gallery_seeds(len(both_days))))
        galleries = zip(
            cache.clear("bodies", images, lambda: self._embedded(both_days)),
            cache.anonymized(
                "bodies", images, lambda: self._embedded(parallel_map(self._anonymized, seeded, progress))
            ),
        )
        draws = fresh_draws(people, rng) if any(probe.scene for probe in probes) else []
        jobs = [
            (probes[at], seed)
            for draw, seed in zip(draws, rng.integers(2**62, size=len(draws)).tolist())
            for at in draw
        ]
        pictures = [probe.anonymized for probe in probes] + list(ordered_map(self._redrawn, jobs))
        drawn_people = np.concatenate([people, *(people[draw] for draw in draws)])
        tracks = np.concatenate([people, *([len(gallery) + n] * len(draw) for n, draw in enumerate(draws))])
        attacks = []
        for recogniser, raw, hidden, of_gallery in zip(
            self.recognisers, self._embedded([probe.raw for probe in probes]), self._embedded(pictures), galleries
        ):
            before, after = (np.split(each, [len(clear)]) for each in of_gallery)
            known = {"clear": (before[0], before[0]), "anonymized": (after[0], before[0])}  # each with its control's
            if other_clothes:
                known["anonymized, in other clothes"] = after[1], before[1]
            for is_pooled, (name, (views, raw_views)) in product((False, True), known.items()):
                found = _hits(_scores(hidden, views, len(gallery)), drawn_people, tracks if is_pooled else None)
                control = _hits(_scores(raw, raw_views, len(gallery)), people, people if is_pooled else None)
                attacks.append(Attack(recogniser.name, name, is_pooled, *found, *control))
        return attacks

    def _redrawn(self, job: tuple[BodyProbe, int]) -> BodyPicture:
        """The probe with another figure. It reuses the detections, so whatever was missed stays missed."""
        (probe, seed), scene = job, job[0].scene
        image = None if scene is None else self.anonymizer.conceal_again(scene.image, [], seed, scene.people)
        if scene is None or image is None:
            return probe.anonymized
        size = probe.anonymized.image.shape[1::-1]
        return replace(probe.anonymized, image=cv2.resize(image[scene.window], size, interpolation=cv2.INTER_AREA))

    def _anonymized(self, job: tuple[BodyPicture, int]) -> BodyPicture:
        picture, seed = job
        return replace(picture, image=anonymized_picture(self.anonymizer, picture.image, seed))

    def _embedded(self, pictures: Sequence[BodyPicture]) -> list[np.ndarray]:
        """Each recogniser's embeddings, with a row for each picture."""
        jobs = [pictures[start : start + _PICTURES_A_JOB] for start in range(0, len(pictures), _PICTURES_A_JOB)]
        return [np.vstack(list(ordered_map(recogniser, jobs))) for recogniser in self.recognisers]


def _hits(scores: np.ndarray, people: np.ndarray, tracks: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The true person of each probe, or of each track if those are given, and whether they have the highest score."""
    if tracks is not None:
        scores, people = pooled_attack(scores, tracks), people[np.unique(tracks, return_index=True)[1]]
    return people, (scores.argmax(axis=1) == people) & (np.ptp(scores, axis=1) > 0)  # a tie of all names nobody


def _scores(probes: np.ndarray, views: np.ndarray, people: int) -> np.ndarray:
    """The (probes, people) similarity of each probe to each person's best view."""
    return np.asarray((probes @ views.T).reshape(len(probes), people, -1).max(axis=2))
