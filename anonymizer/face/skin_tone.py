"""Skin colour and side light: the four coarse numbers that may pass from inside a replaced region."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from veilwing.anonymizer.face.landmarks import BROWS, EYES, LIPS, mesh_indices
from veilwing.anonymizer.imaging.raster import hull, median, polygon_mask

_STEPS = np.array([4.0, 2.0, 2.0, 0.15])  # CIELAB L, a and b, and the log of right over left brightness
_SKIN_PATCH = mesh_indices(151, 117, 346, 50, 280, 207, 427, 2)  # forehead and cheeks: clear of most hair and beards
_LOWER_LIDS, _MASKED_REDNESS = mesh_indices(145, 374), 4


def bare_skin(landmarks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the flat indices of forehead and cheek pixels in an image of `shape`, ordered left to right."""
    skin = polygon_mask(hull(landmarks[_SKIN_PATCH]), shape, [landmarks[part] for part in (*EYES, *BROWS, LIPS)])
    columns, rows = np.divmod(np.flatnonzero(skin.T), shape[0])
    return rows * shape[1] + columns


def _redness(pixels: np.ndarray) -> float:
    """CIELAB's a of the median colour. It is 10 or more for any skin in white light, and near 0 or less for masks."""
    return float(cv2.cvtColor(median(pixels)[None, None] / np.float32(255), cv2.COLOR_BGR2Lab)[0, 0, 1])


@dataclass(frozen=True)
class Tone:
    """Quantized skin colour (CIELAB L, a, b) and left-right lighting ratio."""

    lightness: int
    red: int
    yellow: int
    side_light: int

    @staticmethod
    def of(image: np.ndarray, landmarks: np.ndarray, previous: Tone | None = None) -> Tone:
        """Measures an upright face in a BGR image, with hysteresis toward `previous` so that video does not flicker."""
        places = bare_skin(landmarks, image.shape)
        pixels = image.reshape(-1, 3).take(places, axis=0)
        upper = pixels[places // image.shape[1] < landmarks[_LOWER_LIDS, 1].max()]
        if len(upper) > 1 and _redness(upper) > _redness(pixels) + _MASKED_REDNESS:  # a mask hides the cheeks
            pixels = upper
        colour, grey = median(pixels) / 255, pixels @ np.full(3, 1 / 3) + 8
        left, right = median(grey[: len(grey) // 2]), median(grey[len(grey) // 2 :])
        return Tone.nearest(colour, min(max(math.log(right / left), -0.9), 0.9), previous)

    @staticmethod
    def nearest(colour: np.ndarray, side_gain: float = 0.0, previous: Tone | None = None) -> Tone:
        """Quantizes a BGR colour from 0 to 1 and a side light, with hysteresis toward `previous`."""
        lab = cv2.cvtColor(colour[None, None].astype(np.float32), cv2.COLOR_BGR2Lab)[0, 0]
        steps = np.array([*lab, side_gain]) / _STEPS
        if previous is not None:
            steps = np.where(np.abs(steps - previous.steps) < 0.8, previous.steps, steps)
        return Tone(*(round(step) for step in steps))

    @property
    def steps(self) -> np.ndarray:
        """The four quantized values as an array."""
        return np.array([self.lightness, self.red, self.yellow, self.side_light])

    @property
    def colour(self) -> np.ndarray:
        """The skin colour as BGR, from 0 to 1."""
        return cv2.cvtColor((self.steps * _STEPS)[None, None, :3].astype(np.float32), cv2.COLOR_Lab2BGR)[0, 0]

    @property
    def side_gain(self) -> float:
        """The log of the brightness ratio of the face's right half to its left."""
        return float(self.side_light * _STEPS[3])
