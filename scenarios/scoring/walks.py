"""Sampling stretches of each person's walking from a flight, for the attack on gait."""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np

from veilwing.anonymizer.privacy.bodies.gait import LEGS_SIZE, Walk, WalkPictures
from veilwing.anonymizer.privacy.bodies.picture import upright
from veilwing.scenarios.rigs.person_annotation import PersonAnnotation
from veilwing.scenarios.scoring.reservoir import Reservoir
from veilwing.sim.people.gait import stride_share

_SHORTEST_US, _LONGEST_US, _LONGEST_GAP_US = 2_500_000, 6_000_000, 350_000
_SLOWEST_M_S = 0.3
_WALKS_A_PERSON, _BODIES_A_WALK = 8, 7


@dataclass(eq=False)
class _Stretch:
    start_us: int
    last_us: int
    feet: np.ndarray
    distances_m: list[float] = field(default_factory=lambda: [0.0])
    pictures: list[list[np.ndarray]] = field(default_factory=list)  # raw and anonymized


class WalkSampler:
    """Cuts each person's track in the left eye into walks, and keeps an even sample of them."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._open: dict[int, _Stretch] = {}
        self._sample = Reservoir[Walk](_WALKS_A_PERSON, rng)

    def add(self, seen: PersonAnnotation, time_us: int, raw: np.ndarray, anonymized: np.ndarray) -> None:
        """Takes one person's next sighting."""
        if seen.billboard is None or seen.feet is None:
            return
        if (stretch := self._open.get(seen.person)) and not _extend(stretch, seen.feet, time_us):
            self._close(seen.person)
        stretch = self._open.setdefault(seen.person, _Stretch(time_us, time_us, seen.feet))
        stretch.pictures.append([upright(image, seen.billboard) for image in (raw, anonymized)])

    def walks(self) -> list[Walk]:
        """Ends the walks that are under way, and returns the sample."""
        for person in list(self._open):
            self._close(person)
        return list(self._sample)

    def _close(self, person: int) -> None:
        stretch = self._open.pop(person)
        if stretch.last_us - stretch.start_us >= _SHORTEST_US:
            raw, anonymized = map(_reduced, np.swapaxes(stretch.pictures, 0, 1))
            self._sample.offer(person, Walk(person, np.array(stretch.distances_m), raw, anonymized))


def _extend(stretch: _Stretch, feet: np.ndarray, time_us: int) -> bool:
    """Returns False if the person has stopped or was out of view, or if the stretch is long enough."""
    elapsed_us, moved_m = time_us - stretch.last_us, float(np.linalg.norm((feet - stretch.feet)[:2]))
    speed_m_s = 1e6 * moved_m / max(elapsed_us, 1)
    if elapsed_us > _LONGEST_GAP_US or time_us - stretch.start_us > _LONGEST_US or speed_m_s < _SLOWEST_M_S:
        return False
    stretch.last_us, stretch.feet = time_us, feet
    stretch.distances_m.append(stretch.distances_m[-1] + moved_m / stride_share(speed_m_s))
    return True


def _reduced(pictures: np.ndarray) -> WalkPictures:
    legs = [cv2.resize(each[len(each) // 2 :], LEGS_SIZE, interpolation=cv2.INTER_AREA) for each in pictures]
    return WalkPictures(np.array(legs), list(pictures[np.linspace(0, len(pictures) - 1, _BODIES_A_WALK).astype(int)]))
