"""The synthetic identity assigned to a track, and the temporal filters that keep it from flickering."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from veilwing.anonymizer.face.face_cache import CachedFace, PoseCache
from veilwing.anonymizer.face.face_record import HeadOutline
from veilwing.anonymizer.face.skin_tone import Tone

_JITTER_FACE_WIDTHS, _JITTER_LEVELS = 0.02, 12
_OUTLINE_US, _IMAGE_US, _EXPRESSION_US = 300_000, 150_000, 90_000  # time constants
_MEAN_SQUARE = np.full((1, 3), _JITTER_LEVELS**-2 / 3)


@dataclass(eq=False)
class TemporalFilter:
    """Temporal filter state for one stereo eye. Small changes are smoothed, and large ones pass at once."""

    is_covered: bool = False  # whether the face was last too turned or too doubtful to be painted
    cached_face: CachedFace | None = None
    cached_head: PoseCache[np.ndarray] | None = None
    cached_outline: PoseCache[HeadOutline] | None = None  # of the real head
    elapsed_us: float = np.inf  # between the last two calls of `smooth_landmarks`
    _landmarks: np.ndarray | None = None
    _image: np.ndarray | None = None
    _time_us: int = 0

    def smooth_landmarks(self, landmarks: np.ndarray, time_us: int) -> np.ndarray:
        """Smooths the landmarks' shape but not their centroid, so that the face does not lag behind the head."""
        self.elapsed_us = time_us - self._time_us if time_us > self._time_us else np.inf
        if self._landmarks is not None:
            change = landmarks - self._landmarks
            change -= change.sum(axis=0) / len(change)
            size = np.square(change) @ np.full(3, (_JITTER_FACE_WIDTHS * np.ptp(landmarks[:, 0])) ** -2)
            landmarks = landmarks - np.exp(-self.elapsed_us / _OUTLINE_US - size)[:, None] * change
        self._landmarks, self._time_us = landmarks, time_us
        return landmarks

    def smooth_image(self, painted: np.ndarray, elapsed_us: float) -> np.ndarray:
        """Smooths a generated crop against the previous one. `elapsed_us` is as it was when this face was read."""
        if self._image is not None:
            before = cv2.resize(self._image, painted.shape[1::-1])
            size = cv2.blur(cv2.transform(np.square(painted - before), _MEAN_SQUARE), (5, 5))
            kept = math.exp(-elapsed_us / _IMAGE_US) * np.exp(-size)
            painted = cv2.blendLinear(before, painted, kept, 1 - kept)
        self._image = painted
        return painted


@dataclass(eq=False)
class SurrogateIdentity:
    """The state of one track's synthetic face. `seed` determines its identity."""

    seed: int
    paintings: int = 0  # how often it has been painted
    syntheses: int = 0  # how many of those ran the generator, and did not come from the face cache
    tone: Tone | None = None
    emotion: int | None = None
    read_us: int | None = None  # when those two were last read
    eyes_closed: bool = False
    eyes_read_us: int | None = None
    proxies: tuple[int, int] | None = None  # the `proxy` method's first match and its latest
    filters_by_eye: tuple[TemporalFilter, TemporalFilter] = field(
        default_factory=lambda: (TemporalFilter(), TemporalFilter())
    )  # by eye
    _expression: np.ndarray | None = None
    _time_us: int = 0

    def smooth_expression(self, expression: np.ndarray, time_us: int) -> np.ndarray:
        """Low-pass filters `expression`, since emotion labels change in steps. Both eyes get the same result."""
        if self._expression is not None:
            decay = np.exp(min(self._time_us - time_us, 0) / _EXPRESSION_US)
            expression = expression + decay * (self._expression - expression)
        self._expression, self._time_us = expression, time_us
        return expression
