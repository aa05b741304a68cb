"""Rotated square crops, and the transforms between crop and image pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

_MOST_SAMPLES = 4  # across one pixel of a crop; more would cost much and remove little aliasing


@dataclass(frozen=True, eq=False)
class Crop:
    """A square of `side` image pixels at `centre` (x, y), rotated by `roll` radians, resampled to `size` pixels."""

    centre: np.ndarray
    side: float
    size: int
    roll: float = 0.0

    @property
    def zoom(self) -> float:
        """The scale, in crop pixels per image pixel."""
        return self.size / self.side

    @cached_property
    def matrix(self) -> np.ndarray:
        """The (2, 3) map from picture to crop."""
        cos, sin = self.zoom * math.cos(self.roll), self.zoom * math.sin(self.roll)
        x, y, middle = float(self.centre[0]), float(self.centre[1]), (self.size - 1) / 2
        return np.array([[cos, sin, middle - cos * x - sin * y], [-sin, cos, middle + sin * x - cos * y]])

    def cut(self, image: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """Resamples the crop from `image`. `border` is OpenCV's border mode."""
        # warpAffine cannot average, so a large face is cut at a multiple of the size and shrunk.
        factor = min(max(1, round(1 / self.zoom)), _MOST_SAMPLES)
        if factor == 1:
            return cv2.warpAffine(image, self.matrix, (self.size,) * 2, borderMode=border)
        patch = Crop(self.centre, self.side, self.size * factor, self.roll).cut(image, border)
        return cv2.resize(patch, (self.size,) * 2, interpolation=cv2.INTER_AREA)

    def to_crop(self, points: np.ndarray) -> np.ndarray:
        """Maps (n, 2) or (n, 3) points from image pixels to crop pixels."""
        return _moved(points, self.matrix, self.zoom)

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """Maps (n, 2) or (n, 3) points from crop pixels to image pixels."""
        return _moved(points, cv2.invertAffineTransform(self.matrix), 1 / self.zoom)


def _moved(points: np.ndarray, matrix: np.ndarray, zoom: float) -> np.ndarray:
    """Points (n, 2) or (n, 3) through an affine map; depth only scales."""
    moved = points * zoom
    moved[:, :2] = points[:, :2] @ matrix[:, :2].T + matrix[:, 2]
    return moved
