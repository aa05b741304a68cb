"""Re-identification by gait: the length of a person's stride, together with their height."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from veilwing.anonymizer.privacy.bodies.picture import BodyPicture
from veilwing.anonymizer.privacy.bodies.silhouette import SilhouetteRecogniser
from veilwing.anonymizer.privacy.gallery_cache import NO_CACHE, GalleryCache
from veilwing.anonymizer.privacy.reidentification import Attack

NAME = "gait"
LEGS_SIZE = (20, 16)  # the width and height of the lower half of a billboard
_THIGHS = np.s_[:, 2:6, 9:11]
_COLOUR_LEVELS = 15
_STRIDES_M = np.geomspace(0.7, 2, 300)
_HARMONIC_WEIGHTS = np.array([0.5, 1])  # with equal ones, a step would fit as well as a stride
_CLEAR_PEAK = 1.5  # times the median power; a weaker one names nobody
_STRIDE_SIGMA, _HEIGHT_SIGMA_M = 0.008, 0.03  # the first is relative


@dataclass(frozen=True, eq=False)
class WalkPictures:
    """Upright BGR pictures of one person's place during a walk."""

    legs: np.ndarray  # (n, *LEGS_SIZE[::-1], 3), one for each frame
    bodies: list[np.ndarray]  # of the whole billboard, from a few of the frames


@dataclass(frozen=True, eq=False)
class Walk:
    """A few seconds of one person's walking."""

    person: int  # index into the gallery
    distances_m: np.ndarray  # (n,): how far as many strides would have taken them at a brisk walk
    raw: WalkPictures
    anonymized: WalkPictures


def gait_attack(
    walks: Sequence[Walk],
    gallery: Sequence[Sequence[BodyPicture]],
    strides_m: Sequence[float],
    silhouettes: SilhouetteRecogniser,
    cache: GalleryCache = NO_CACHE,
) -> Attack:
    """Matches each walk to the heights in the gallery's pictures, and to its stride lengths at a brisk walk."""
    uprights = [[view.upright() for view in views] for views in gallery]
    images = [image for views in uprights for image in views]
    [heights_m] = cache.clear("heights", images, lambda: [np.array(list(map(silhouettes.head_height_m, uprights)))])

    def guess(pictures: WalkPictures, distances_m: np.ndarray) -> int:
        if (stride_m := stride_length_m(pictures.legs, distances_m)) is None:
            return -1
        by_height = np.square((silhouettes.head_height_m(pictures.bodies) - heights_m) / _HEIGHT_SIGMA_M)
        by_stride = np.square(np.log(np.divide(strides_m, stride_m)) / _STRIDE_SIGMA)
        return int((by_stride + np.nan_to_num(by_height, nan=4)).argmin())

    people = np.array([walk.person for walk in walks])
    guesses = np.array([[guess(each, walk.distances_m) for each in (walk.anonymized, walk.raw)] for walk in walks])
    return Attack(NAME, "clear", True, people, guesses[:, 0] == people, people, guesses[:, 1] == people)


def stride_length_m(legs: np.ndarray, distances_m: np.ndarray) -> float | None:
    """The distance after which the pictures of the legs repeat, by their periodogram. None if they clearly do not."""
    # The scenery passes behind the legs, and is left out by its colour.
    unlike = np.abs(legs - np.median(legs[_THIGHS], axis=(0, 1, 2))).mean(axis=3)
    changes = np.diff(np.exp(-np.square(unlike / _COLOUR_LEVELS)).reshape(len(legs), -1), axis=0)
    waves = np.exp(2j * np.pi * np.multiply.outer((1, 2), np.outer(1 / _STRIDES_M, distances_m[1:])))  # strides, steps
    power = _HARMONIC_WEIGHTS @ np.square(np.abs(waves @ (changes - changes.mean(axis=0)))).sum(axis=2)
    return float(_STRIDES_M[power.argmax()]) if power.max() > _CLEAR_PEAK * np.median(power) + 1 else None
