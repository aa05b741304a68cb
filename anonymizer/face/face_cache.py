"""Caches a synthesized face or head for the other stereo eye and later frames, until it moves within its crop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

import cv2
import numpy as np

from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.face.skin_tone import Tone

_Value = TypeVar("_Value")
_LIFE_US = 400_000
_SIDES_PX, _SLACKS_PX = (50, 125), (0.8, 1.1)  # how far a feature may be from its place
_HEAD_SLACK_PX, _HEAD_DEPTH = 2.5, 0.6  # how far hair may be from its place; its distance from the face in face widths
_HEAD_SLACK_WIDTHS = 0.025  # in face widths, where that is more
_SLACK_FOR_THE_RIGHT = 3  # times that, where the right eye reuses the left eye's face: both then change together


@dataclass(frozen=True, eq=False)
class CacheKey:
    """The cache key of a synthesized face: its geometry, skin tone, time and stereo eye."""

    landmarks: np.ndarray  # (n, 2), as shares of the crop's side
    side_px: float
    tone: Tone
    time_us: int
    eye: int

    def can_reuse_for(self, wanted: CacheKey) -> bool:
        """Returns whether a face cached under this key is recent and similar enough to reuse for `wanted`."""
        age_us = wanted.time_us - self.time_us
        if not (0 < age_us <= _LIFE_US or (age_us == 0 and wanted.eye != self.eye)) or wanted.tone != self.tone:
            return False
        slack_px = np.interp(wanted.side_px, _SIDES_PX, _SLACKS_PX) * (
            _SLACK_FOR_THE_RIGHT if wanted.eye > self.eye else 1
        )
        moved_px = wanted.side_px * np.abs(wanted.landmarks - self.landmarks).max()
        return wanted.side_px < 1.2 * self.side_px and bool(moved_px < slack_px)


@dataclass(frozen=True, eq=False)
class CachedFace:
    """A synthesized face crop, with the background that it was generated on."""

    look: CacheKey
    picture: np.ndarray  # finished, and for a large face at twice the crop's size
    surroundings: np.ndarray  # the covered crop into which it was painted
    beside: np.ndarray  # from 0 on the face to 1 away from it

    def with_background(self, surroundings: np.ndarray) -> np.ndarray:
        """Returns the cached crop with its background updated to the new `surroundings`."""
        change = cv2.subtract(surroundings, self.surroundings, dtype=cv2.CV_32F) * cv2.merge([self.beside] * 3)
        return cv2.add(self.picture, cv2.resize(change, self.picture.shape[:2]), dtype=cv2.CV_8U)


@dataclass(frozen=True, eq=False)
class PoseCache(Generic[_Value]):
    """Something in a head's crop, such as its outline or its new hair, with the pose and time at which it was made."""

    value: _Value
    pose: HeadPose
    time_us: int
    tone: Tone | None = None

    def holds_for(self, pose: HeadPose, time_us: int) -> bool:
        """Whether it is recent, and the head has neither turned nor grown enough for it to show."""
        moved_px = _HEAD_DEPTH * pose.face_width_px * np.linalg.norm(pose.upright_gaze - self.pose.upright_gaze)
        has_grown = pose.face_width_px > 1.2 * self.pose.face_width_px
        slack_px = max(_HEAD_SLACK_PX, _HEAD_SLACK_WIDTHS * pose.face_width_px)
        return 0 <= time_us - self.time_us <= _LIFE_US and bool(moved_px < slack_px) and not has_grown
