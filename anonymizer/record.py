"""The narrow channel: all that may pass from inside a replaced region to the synthesizer."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from anonymizer.landmarks import BROWS, EYES, LIPS, at
from anonymizer.raster import hull, polygon_mask

_STEPS = np.array([4.0, 2.0, 2.0, 0.15])  # CIELAB L, a and b, and the log of right over left brightness
_SKIN_PATCH = at(151, 117, 346, 50, 280, 207, 427, 2)  # forehead and cheeks: clear of most hair and beards


def bare_skin(landmarks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    skin = polygon_mask(hull(landmarks[_SKIN_PATCH]), shape)
    for part in (*EYES, *BROWS, LIPS):
        skin[polygon_mask(landmarks[part], shape) > 0] = 0
    return skin


@dataclass(frozen=True)
class Tone:
    """Skin colour and side light, as whole numbers of coarse steps."""

    lightness: int
    red: int
    yellow: int
    side_light: int

    @staticmethod
    def of(image: np.ndarray, landmarks: np.ndarray, previous: Tone | None = None) -> Tone:
        """Measures an upright face. Stays at `previous` near a step's edge, so video does not flicker."""
        skin = bare_skin(landmarks, image.shape)
        pixels = image[skin > 0]
        colour = np.median(pixels, axis=0).astype(np.float32) / 255
        by_column = image.swapaxes(0, 1)[skin.T > 0] @ np.full(3, 1 / 3) + 8
        left, right = (np.median(half) for half in np.array_split(by_column, 2))
        lab = cv2.cvtColor(colour[None, None], cv2.COLOR_BGR2Lab)[0, 0]
        steps = np.append(lab, np.clip(np.log(right / left), -0.9, 0.9)) / _STEPS
        if previous is not None:
            steps = np.where(np.abs(steps - previous.steps) < 0.8, previous.steps, steps)
        return Tone(*(round(step) for step in steps))

    @property
    def steps(self) -> np.ndarray:
        return np.array([self.lightness, self.red, self.yellow, self.side_light])

    @property
    def colour(self) -> np.ndarray:
        """BGR, from 0 to 1."""
        return cv2.cvtColor((self.steps * _STEPS)[None, None, :3].astype(np.float32), cv2.COLOR_Lab2BGR)[0, 0]

    @property
    def side_gain(self) -> float:
        return float(self.side_light * _STEPS[3])


@dataclass(frozen=True, eq=False)
class FaceRecord:
    landmarks: np.ndarray  # in the picture's pixels
    tone: Tone
    emotion: int  # a hard label: a Mood, or the `proxy` method's cluster
    labels: np.ndarray | None = None  # of the head's crop, where the region is the whole head
