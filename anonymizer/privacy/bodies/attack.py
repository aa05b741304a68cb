"""Re-identification attacks on whole people: each probe is matched to the most similar picture in a gallery."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Callable, Sequence

import numpy as np

from veilwing.anonymizer.privacy.attacks import pooled_attack
from veilwing.anonymizer.privacy.bodies.picture import BodyPicture
from veilwing.anonymizer.privacy.bodies.recognisers import PersonRecogniser
from veilwing.anonymizer.privacy.reidentification import Attack, KnownAnonymizer, anonymized_picture
from veilwing.core.threads import ordered_map, parallel_map

_PICTURES_A_JOB = 16


@dataclass(frozen=True, eq=False)
class BodyProbe:
    """One appearance of a person, cropped from the raw and the anonymized frame at their ground-truth box."""

    person: int  # index into the gallery
    raw: BodyPicture
    anonymized: BodyPicture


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
    ) -> list[Attack]:
        """Matches the probes, singly and pooled by person, against the clear and the anonymized gallery.

        The gallery has the same number of views of each person. The raw probes are the control.
        """
        clear, people = list(chain.from_iterable(gallery)), np.array([probe.person for probe in probes])
        seeds = rng.integers(2**63, size=len(clear)).tolist()
        anonymized = parallel_map(self._anonymized, list(zip(clear, seeds)), progress)
        attacks = []
        for recogniser in self.recognisers:
            raw, hidden = (_embedded(recogniser, each) for each in zip(*((p.raw, p.anonymized) for p in probes)))
            known = {"clear": _embedded(recogniser, clear), "anonymized": _embedded(recogniser, anonymized)}
            for is_pooled, name in product((False, True), known):
                who = np.unique(people) if is_pooled else people
                hits, raw_hits = (
                    (pooled_attack(scores, people) if is_pooled else scores).argmax(axis=1) == who
                    for scores in (
                        _scores(hidden, known[name], len(gallery)),
                        _scores(raw, known["clear"], len(gallery)),
                    )
                )
                attacks.append(Attack(recogniser.name, name, is_pooled, who, hits, who, raw_hits))
        return attacks

    def _anonymized(self, job: tuple[BodyPicture, int]) -> BodyPicture:
        picture, seed = job
        return replace(picture, image=anonymized_picture(self.anonymizer, picture.image, seed))


def _embedded(recogniser: PersonRecogniser, pictures: Sequence[BodyPicture]) -> np.ndarray:
    jobs = [pictures[start : start + _PICTURES_A_JOB] for start in range(0, len(pictures), _PICTURES_A_JOB)]
    return np.vstack(list(ordered_map(recogniser, jobs)))


def _scores(probes: np.ndarray, views: np.ndarray, people: int) -> np.ndarray:
    """The (probes, people) similarity of each probe to each person's best view."""
    return np.asarray((probes @ views.T).reshape(len(probes), people, -1).max(axis=2))
