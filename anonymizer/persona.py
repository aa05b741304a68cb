"""The new face that one track wears, and what keeps it from flickering."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np

from anonymizer.record import Tone

_JITTER_FACE_WIDTHS, _JITTER_LEVELS = 0.02, 12
_OUTLINE_US, _PICTURE_US, _EXPRESSION_US = 300_000, 150_000, 90_000  # time constants


@dataclass(eq=False)
class Memory:
    """Of one eye's last frame. Small changes are evened out, and true ones are followed at once."""

    _landmarks: np.ndarray | None = None
    _picture: np.ndarray | None = None
    _time_us: int = 0
    _elapsed_us: float = np.inf

    def steady_landmarks(self, landmarks: np.ndarray, time_us: int) -> np.ndarray:
        """Only their shape: a face that lagged behind its head would swim."""
        self._elapsed_us = time_us - self._time_us if time_us > self._time_us else np.inf
        if self._landmarks is not None:
            change = landmarks - self._landmarks
            change -= change.mean(axis=0)
            size = np.square(change / (_JITTER_FACE_WIDTHS * np.ptp(landmarks[:, 0]))).sum(axis=1, keepdims=True)
            landmarks = landmarks - np.exp(-self._elapsed_us / _OUTLINE_US - size) * change
        self._landmarks, self._time_us = landmarks, time_us
        return landmarks

    def steady_picture(self, painted: np.ndarray) -> np.ndarray:
        """A painter's crop, for the frame whose landmarks came last."""
        if self._picture is not None:
            change = painted - self._picture
            size = cv2.blur(np.square(change / _JITTER_LEVELS) @ np.full(3, 1 / 3, np.float32), (5, 5))
            painted = painted - np.exp(-self._elapsed_us / _PICTURE_US - size)[..., None] * change
        self._picture = painted
        return painted


@dataclass(eq=False)
class Persona:
    seed: int
    paintings: int = 0  # how often it has been painted
    tone: Tone | None = None
    emotion: int | None = None
    read_us: int | None = None  # when those two were last read
    proxies: tuple[int, int] | None = None  # the `proxy` method's first match and its latest
    memories: dict[int, Memory] = field(default_factory=lambda: defaultdict(Memory))  # by eye
    _expression: np.ndarray | None = None
    _time_us: int = 0

    def eased(self, expression: np.ndarray, time_us: int) -> np.ndarray:
        """Glides toward `expression`, since an emotion's label changes in steps. Both eyes get the same."""
        if self._expression is not None:
            memory = np.exp(min(self._time_us - time_us, 0) / _EXPRESSION_US)
            expression = expression + memory * (self._expression - expression)
        self._expression, self._time_us = expression, time_us
        return expression
