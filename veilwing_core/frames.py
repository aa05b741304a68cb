"""Frames before and after anonymizing. Neither type can stand in for the other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class RawFrame:
    """What the camera saw: one image, or the left and right of a rectified stereo pair."""

    time_us: int
    images: tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class AnonymizedFrame:
    """A frame that may leave the vehicle."""

    time_us: int
    images: tuple[np.ndarray, ...]
