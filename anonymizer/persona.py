"""The new face that one track wears, and what keeps it from flickering."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from anonymizer.record import Tone

_JITTER_FACE_WIDTHS = 0.02
_OUTLINE_US, _EXPRESSION_US = 100_000, 90_000  # time constants


@dataclass(eq=False)
class Outline:
    """Evens out the parser's jitter, and follows true movement at once."""

    _landmarks: np.ndarray | None = None
    _time_us: int = 0

    def steadied(self, landmarks: np.ndarray, time_us: int) -> np.ndarray:
        if self._landmarks is not None and time_us > self._time_us:
            jitter = _JITTER_FACE_WIDTHS * np.ptp(landmarks[:, 0])
            shift = (landmarks - self._landmarks).mean(axis=0)
            change = landmarks - self._landmarks - shift
            memory = np.exp((self._time_us - time_us) / _OUTLINE_US)
            lags = (part * np.exp(-((part / jitter) ** 2).sum(axis=-1, keepdims=True)) for part in (shift, change))
            landmarks = landmarks - memory * sum(lags)
        self._landmarks, self._time_us = landmarks, time_us
        return landmarks


@dataclass(eq=False)
class Persona:
    seed: int
    paintings: int = 0  # how often it has been painted
    tone: Tone | None = None
    emotion: int | None = None
    proxies: tuple[int, int] | None = None  # the `proxy` method's first match and its latest
    outlines: dict[int, Outline] = field(default_factory=lambda: defaultdict(Outline))  # by eye
    _expression: np.ndarray | None = None
    _time_us: int = 0

    def eased(self, expression: np.ndarray, time_us: int) -> np.ndarray:
        """Glides toward `expression`, since an emotion's label changes in steps. Both eyes get the same."""
        if self._expression is not None:
            memory = np.exp(min(self._time_us - time_us, 0) / _EXPRESSION_US)
            expression = expression + memory * (self._expression - expression)
        self._expression, self._time_us = expression, time_us
        return expression
