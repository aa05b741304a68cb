"""Augmented training images for the person network: mosaics of rotated and scaled crops, with people pasted in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np

from veilwing.anonymizer.training.data.augment import random_colour_grade, random_exposure
from veilwing.anonymizer.training.people.labels import UNSURE, LabelledPicture

SIDE = 224
_SMALLEST_PX, _MOST_ZOOM = 20, 1.8
_MOST_PEOPLE = 40  # of each picture, so that those of a whole mosaic can be numbered in one byte
_NO_PERSON_SHARE, _ANY_ROLL_SHARE, _PASTE_SHARE = 0.27, 0.06, 0.45
_OCCLUDED_SHARE, _BEAM_SHARE, _SMALLEST_OCCLUDED_PX = 0.35, 0.25, 14
_MIRRORED_JOINTS = [0, 4, 5, 6, 1, 2, 3, 10, 11, 12, 7, 8, 9]


@dataclass(frozen=True, eq=False)
class SamplePerson:
    """One person's labels in a sample's pixels, as in `PeopleLabels`."""

    has_mask: bool
    head: np.ndarray
    facing: np.ndarray
    joints: np.ndarray


@dataclass(frozen=True, eq=False)
class Sample:
    """An image with each pixel's owner as its fourth channel, and the people whom the owners number from 1."""

    pixels: np.ndarray
    people: list[SamplePerson] = field(default_factory=list)


class PeopleSamples:
    """Draws samples from sets of pictures, each set with its own share of the crops."""

    def __init__(self, sets: Sequence[Sequence[LabelledPicture]], shares: Sequence[float]) -> None:
        self._pictures = [picture for each in sets for picture in each]
        weights = np.repeat(
            np.divide(shares, np.maximum([len(each) for each in sets], 1)), [len(each) for each in sets]
        )
        counts = np.array([len(picture.people.sizes) for picture in self._pictures])
        # A picture of several people has more to teach.
        self._any, self._peopled = np.cumsum(weights), np.cumsum(weights * np.sqrt(counts))

    def draw(self, rng: np.random.Generator) -> Sample:
        """Returns one sample of SIDE x SIDE pixels."""
        sample = Sample(np.zeros((SIDE, SIDE, 4), np.uint8))
        for left, right in _random_split(rng, 0.65):
            for top, bottom in _random_split(rng, 0.45 if right - left < SIDE else 0.1):
                window = np.s_[top:bottom, left:right]
                sample.pixels[window] = self._crop(window, sample, rng, rng.random() > _NO_PERSON_SHARE)[0]
        for _ in range(rng.binomial(2, _PASTE_SHARE)):
            side = int(SIDE * 0.9 ** rng.uniform(1, 18))
            top, left = rng.integers(0, SIDE - side, 2)
            window = np.s_[top : top + side, left : left + side]
            pixels, owner = self._crop(window, sample, rng, True)
            pasted = (pixels[..., 3] == owner) & (owner > 0 and sample.people[owner - 1].has_mask)
            sample.pixels[window][pasted] = pixels[pasted]
        if rng.random() < _OCCLUDED_SHARE:
            self._occlude_a_head(sample, rng)
        sample.pixels[..., :3] = _as_a_camera_sees(np.ascontiguousarray(sample.pixels[..., :3]), rng)
        return sample

    def _occlude_a_head(self, sample: Sample, rng: np.random.Generator) -> None:
        """Lays a strip of scenery, like a pillar or a beam, over 30% to 85% of one head."""
        heads = [head for each in sample.people if ((head := each.head) > 0).all() and (head < SIDE).all()]
        if not (heads := [head for head in heads if head[3] - head[1] >= _SMALLEST_OCCLUDED_PX]):
            return
        axis, side = int(rng.random() < _BEAM_SHARE), rng.choice([-1, 1])
        low, high = heads[rng.integers(len(heads))][axis::2]
        edge = (low + high) / 2 + side * (0.5 - rng.uniform(0.3, 0.85)) * (high - low)
        start, stop = np.sort([edge, edge + side * rng.uniform(1.2, 4) * (high - low)]).clip(0, SIDE).astype(int)
        window = np.s_[start:stop, 0:SIDE] if axis else np.s_[0:SIDE, start:stop]
        sample.pixels[window] = self._crop(window, sample, rng, False)[0]

    def _crop(
        self, window: tuple[slice, slice], sample: Sample, rng: np.random.Generator, of_person: bool
    ) -> tuple[np.ndarray, int]:
        """Returns pixels for a window of the sample, to which it adds their people, and the owner in their middle."""
        cumulative = self._peopled if of_person else self._any
        picture = self._pictures[np.searchsorted(cumulative, cumulative[-1] * (1 - rng.random()))]
        pixels, labels = picture.pixels(), picture.people
        size = np.array([window[1].stop - window[1].start, window[0].stop - window[0].start])
        count, first, chosen = min(len(labels.sizes), _MOST_PEOPLE), len(sample.people), -1
        if of_person:
            chosen = int(rng.integers(count))
            wanted_px = _SMALLEST_PX + (1.6 * size.max() - _SMALLEST_PX) * rng.random() ** 1.7
            zoom = min(wanted_px / max(labels.sizes[chosen], 1), _MOST_ZOOM)
            zoom = max(
                zoom, min(0.9 * (size / pixels.shape[1::-1]).max(), 1)
            )  # a smaller one would not fill the window
            centre = labels.centres[chosen]
            if wanted_px > size.min() and np.isfinite(labels.joints[chosen, 0]).all() and rng.random() < 0.6:
                centre = labels.joints[chosen, 0]
            centre = centre + rng.normal(0, 0.22, 2) * size / zoom
        else:
            zoom, centre = rng.uniform(0.5, 1.5), rng.uniform(0.2, 0.8, 2) * pixels.shape[1::-1]
        reach = np.maximum(np.divide(pixels.shape[1::-1], 2) - 0.42 * size / zoom, 0)
        centre = np.divide(pixels.shape[1::-1], 2) + (centre - np.divide(pixels.shape[1::-1], 2)).clip(-reach, reach)
        roll = rng.uniform(-np.pi, np.pi) if rng.random() < _ANY_ROLL_SHARE else rng.normal(0, 0.08)
        mirror, stretch = rng.choice([-1, 1]), np.exp(rng.normal(0, 0.1))
        rotation = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
        linear = zoom * rotation @ np.diag([mirror * stretch, 1 / stretch])
        shift = size / 2 - linear @ centre
        image, owners = _warped(pixels, linear, shift, size)
        numbers = np.full(256, UNSURE, np.uint8)
        numbers[: count + 1] = np.r_[0, first + 1 : first + count + 1].clip(max=UNSURE)
        shift = shift + (window[1].start, window[0].start)
        for has_mask, head, facing, joints in zip(labels.has_mask[:count], labels.heads, labels.facings, labels.joints):
            middle, half = linear @ (head[:2] + head[2:]) / 2 + shift, np.hypot(*(linear * (head[2:] - head[:2]) / 2).T)
            joints = (joints if mirror > 0 else joints[_MIRRORED_JOINTS]) @ linear.T + shift
            facing = facing * (mirror * np.cos(roll), 1)
            sample.people.append(SamplePerson(has_mask, np.r_[middle - half, middle + half], facing, joints))
        image = random_exposure(image, rng, 1.0)
        return np.dstack([image, cv2.LUT(owners, numbers)]), int(numbers[chosen + 1]) % UNSURE


def _random_split(rng: np.random.Generator, chance: float) -> list[tuple[int, int]]:
    cuts = [int(rng.integers(SIDE // 3, 2 * SIDE // 3))] if rng.random() < chance else []
    return list(pairwise([0, *cuts, SIDE]))


def _warped(
    pixels: np.ndarray, linear: np.ndarray, shift: np.ndarray, size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The image and its owners under an affine map of coordinates in which pixel edges lie on whole numbers."""
    corners = (np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * size - shift) @ np.linalg.inv(linear).T
    low = np.clip(corners.min(axis=0) - 2, 0, np.subtract(pixels.shape[1::-1], 4)).astype(int)
    high = np.maximum(corners.max(axis=0) + 3, low + 4).astype(int)
    part = np.ascontiguousarray(pixels[low[1] : high[1], low[0] : high[0]])
    image, shift = cv2.cvtColor(part, cv2.COLOR_BGRA2BGR), shift + linear @ low

    def warp(source: np.ndarray, linear: np.ndarray, interpolation: int, border: float) -> np.ndarray:
        matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
        return cv2.warpAffine(source, matrix, size.tolist(), flags=interpolation, borderValue=[border] * 3)

    owners = warp(cv2.extractChannel(part, 3), linear, cv2.INTER_NEAREST, 0)
    while abs(np.linalg.det(linear)) < 0.4 and min(image.shape[:2]) > 2:  # warpAffine cannot average
        image, linear = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * linear
    return warp(image, linear, cv2.INTER_LINEAR, 128), owners


def _as_a_camera_sees(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Randomly adds a colour grade, motion blur, poor exposure and noise."""
    image = random_colour_grade(image, rng)
    if rng.random() < 0.25:
        image = cv2.blur(image, tuple(rng.permutation([rng.choice([1, 2]), rng.choice([3, 3, 5, 7])]).tolist()))
    if rng.random() < 0.15:
        image = cv2.convertScaleAbs(image, alpha=np.exp(rng.uniform(-1.3, 0.9)))
    if rng.random() < 0.5:
        noise = rng.integers(0, 255, image.shape, np.uint8)
        weight = rng.uniform(0.02, 0.2) * rng.random()
        image = cv2.addWeighted(image, 1, noise, weight, -127 * weight)
    return image
