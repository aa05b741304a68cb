"""Re-identification by gait: a person's stride length shows in how often their picture repeats as they walk."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from veilwing.anonymizer.privacy.reidentification import Attack

NAME = "gait"
_ALL_STRIDES_M = np.geomspace(0.6, 2.4, 120)
_CLEAR_PEAK = 1.5  # times the median power; a weaker peak names nobody


@dataclass(frozen=True, eq=False)
class Walk:
    """A few seconds of one person's walking, as small upright grey pictures of their place."""

    person: int  # index into the gallery
    distances_m: np.ndarray  # (n,): how far as many strides would have taken them at a brisk walk
    raw: np.ndarray  # (n, height, width)
    anonymized: np.ndarray


def gait_attack(walks: Sequence[Walk], strides_m: Sequence[float]) -> Attack:
    """Matches each walk to the gallery's stride lengths, which are those at a brisk walk."""
    people = np.array([walk.person for walk in walks])
    found = np.array([[_guess(each, w.distances_m, strides_m) for each in (w.anonymized, w.raw)] for w in walks])
    return Attack(NAME, "clear", True, people, found[:, 0] == people, people, found[:, 1] == people)


def _guess(pictures: np.ndarray, distances_m: np.ndarray, strides_m: Sequence[float]) -> int:
    """The person whose stride fits best, or -1."""
    changes = np.diff(pictures.reshape(len(pictures), -1).astype(np.float32), axis=0)
    changes -= changes.mean(axis=0)
    # Each pixel counts alike, or a passing edge of the scenery would outweigh the legs.
    changes /= changes.std(axis=0) + 2
    power = _power(changes, distances_m[1:], np.array(strides_m))
    is_clear = power.max() > _CLEAR_PEAK * np.median(_power(changes, distances_m[1:], _ALL_STRIDES_M))
    return int(power.argmax()) if is_clear else -1


def _power(signals: np.ndarray, distances_m: np.ndarray, strides_m: np.ndarray) -> np.ndarray:
    """The periodogram of (n, pixels) signals, summed over the frequencies of a stride and of a step."""
    waves = np.exp(2j * np.pi * np.multiply.outer((1, 2), np.outer(1 / strides_m, distances_m)))
    return np.asarray(np.square(np.abs(waves @ signals)).sum(axis=(0, 2)))
