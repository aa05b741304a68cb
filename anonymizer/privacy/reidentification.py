"""Re-identification attacks on a flight: each probe face is matched to its nearest neighbour in a gallery."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Protocol, Sequence

import numpy as np

from veilwing.anonymizer.body.person import Person
from veilwing.anonymizer.detection.detector import Detector
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.pipeline import Anonymized
from veilwing.anonymizer.privacy.attacks import nearest_neighbour_attack, pooled_attack
from veilwing.anonymizer.privacy.gallery_cache import NO_CACHE, GalleryCache, gallery_seeds
from veilwing.anonymizer.privacy.recognisers import FacePicture, Recogniser, redetect
from veilwing.anonymizer.tracking import Face
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame
from veilwing.core.threads import parallel_map

_FRESH_DRAWS = 120  # with only 60, a true rate of 5% would read above 10% on one run in thirty
_PROBES_A_DRAW = 3


@dataclass(frozen=True, eq=False)
class Probe:
    """One appearance of a face, cropped from the raw and the anonymized frame at its ground-truth position."""

    person: int  # index into the gallery
    raw: FacePicture
    anonymized: np.ndarray  # the same crop of the output, or an upright crop from where the face was moved to
    faces: Sequence[Face]  # what the anonymizer had found there, in the crop's pixel coordinates
    exposed: bool = False
    moved: bool = False  # whether the face was found at another place, or in another frame
    people: Sequence[Person] = ()  # likewise those whom it had replaced whole


@dataclass(frozen=True, eq=False)
class Attack:
    """The rank-1 results of one recogniser against one gallery, for single probes or for pooled tracks."""

    recogniser: str
    gallery: str  # such as "clear" or "anonymized"
    pooled: bool
    people: np.ndarray  # the true gallery index of each anonymized probe or track
    hits: np.ndarray
    raw_people: np.ndarray
    raw_hits: np.ndarray  # the same attack before anonymizing, against clear pictures


@dataclass(frozen=True, eq=False)
class Reidentification:
    """The results of all attacks on a flight, and the number of extra surrogate identities that were sampled."""

    fresh_draws: int
    attacks: list[Attack]


@dataclass(frozen=True, eq=False)
class _Job:
    """A picture to make and embed."""

    raw: FacePicture
    picture: Callable[[], np.ndarray]


class KnownAnonymizer(Protocol):
    """The interface through which the attacker runs the anonymizer under attack."""

    def start(self, seed: int) -> Callable[[RawFrame], Anonymized]:
        """Starts one stream of frames."""

    def conceal_again(
        self, image: np.ndarray, faces: Sequence[Face], seed: int, people: Sequence[Person] = ()
    ) -> np.ndarray | None:
        """Conceals the given faces and people in a crop again, with other identities. Returns None if it cannot."""


@dataclass(frozen=True)
class Attacker:
    """An adversary who can run the anonymizer, and has an unmodified gallery picture of every person."""

    recognisers: Sequence[Recogniser]
    aligner: Detector  # the attacker's own, which must give five landmarks
    anonymizer: KnownAnonymizer

    def attack(
        self,
        gallery: Sequence[FacePicture],
        probes: Sequence[Probe],
        rng: np.random.Generator,
        progress: Callable[[float], None],
        cache: GalleryCache = NO_CACHE,
    ) -> Reidentification:
        """Matches the probes, singly and pooled by track, against the clear and the anonymized gallery.

        Probes are also anonymized again with fresh identities, to enlarge the sample. The raw probes are the control.
        """
        raw_people = np.array([probe.person for probe in probes])
        draws = fresh_draws(raw_people, rng)
        seeds, images = rng.integers(2**63, size=len(draws)).tolist(), [face.image for face in gallery]
        of_probes = [_as_it_is(probe.raw, probe.anonymized) for probe in probes]
        of_draws = [self._drawn(probes[index], seed) for draw, seed in zip(draws, seeds) for index in draw]
        of_gallery = [self._anonymized(face, seed) for face, seed in zip(gallery, gallery_seeds(len(gallery)))]
        embeddings = zip(
            self._embedded(of_probes + of_draws, progress),
            self._embedded([_as_it_is(probe.raw, probe.raw.image) for probe in probes]),
            cache.clear("faces", images, lambda: self._embedded([_as_it_is(face, face.image) for face in gallery])),
            cache.anonymized("faces", images, lambda: self._embedded(of_gallery)),
        )
        people = np.concatenate([raw_people, *(raw_people[draw] for draw in draws)])
        # In the flight itself, all probes of a person form one track. Each fresh identity forms another.
        tracks = np.concatenate([raw_people, *([len(gallery) + n] * len(draw) for n, draw in enumerate(draws))])
        tracked = people[np.unique(tracks, return_index=True)[1]]
        attacks = []
        for recogniser, (hidden, raw, clear, anonymized) in zip(self.recognisers, embeddings):
            for is_pooled, seen, who, control, whose in (
                (False, hidden, people, raw, raw_people),
                (True, pooled_attack(hidden, tracks), tracked, pooled_attack(raw, raw_people), np.unique(raw_people)),
            ):
                raw_hits = nearest_neighbour_attack(control, clear) == whose
                for name, known in (("clear", clear), ("anonymized", anonymized)):
                    hits = nearest_neighbour_attack(seen, known) == who
                    attacks.append(Attack(recogniser.name, name, is_pooled, who, hits, whose, raw_hits))
        return Reidentification(len(draws), attacks)

    def embed(self, image: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
        """Returns each recogniser's embedding of the face at the landmarks `points`, shape (5, 2), in pixels."""
        face, _ = redetect(self.aligner, image, points)
        return [recogniser(face) for recogniser in self.recognisers]

    def reanonymize(self, probe: Probe, seed: int) -> np.ndarray:
        """Anonymizes a probe again with other identities. It reuses the detections, so a missed face stays missed."""
        if probe.moved:  # the anonymizer would move it again, out of the attacker's crop
            return probe.anonymized
        centre = np.tile(probe.raw.points.mean(axis=0), 2)
        near_first = sorted(probe.faces, key=lambda face: np.abs(face.box - centre).sum())
        faces = [replace(face, surrogate=SurrogateIdentity(seed + place)) for place, face in enumerate(near_first)]
        if probe.exposed and not faces:
            return probe.anonymized
        drawn = self.anonymizer.conceal_again(probe.raw.image, faces, seed, probe.people)
        return probe.anonymized if drawn is None else drawn

    def _embedded(self, jobs: Sequence[_Job], progress: Callable[[float], None] = lambda _: None) -> list[np.ndarray]:
        """Each recogniser's embeddings, with a row for each job."""
        by_job = parallel_map(lambda job: self.embed(job.picture(), job.raw.points), jobs, progress)
        return [np.array(rows) for rows in zip(*by_job)]

    def _drawn(self, probe: Probe, seed: int) -> _Job:
        return _Job(probe.raw, lambda: self.reanonymize(probe, seed))

    def _anonymized(self, face: FacePicture, seed: int) -> _Job:
        return _Job(face, lambda: anonymized_picture(self.anonymizer, face.image, seed))


def anonymized_picture(anonymizer: KnownAnonymizer, image: np.ndarray, seed: int) -> np.ndarray:
    """Anonymizes a gallery picture, as a stream of one frame."""
    try:
        return anonymizer.start(seed)(RawFrame(0, (image,))).frame.images[0]
    except Exception as error:  # a user's own can raise anything
        raise InputError(f"The anonymizer failed on a gallery picture: {type(error).__name__}: {error}") from error


def _as_it_is(raw: FacePicture, image: np.ndarray) -> _Job:
    return _Job(raw, lambda: image)


def fresh_draws(people: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Returns, for each fresh identity, the indices of up to three probes of one person. Each probe leads in turn."""
    draws = []
    for lead in np.resize(rng.permutation(len(people)), _FRESH_DRAWS):
        others = np.flatnonzero((people == people[lead]) & (np.arange(len(people)) != lead))
        draws.append(np.append(lead, rng.permutation(others)[: _PROBES_A_DRAW - 1]))
    return draws
