"""A picture of a whole person, with the part of the body that each pixel shows."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np


class BodyPart(IntEnum):
    """A per-pixel label. Left and right are not told apart, and what is worn belongs to the part under it."""

    BACKGROUND = 0
    HEAD = 1
    CHEST = 2
    WAIST = 3
    UPPER_ARM = 4
    FOREARM = 5
    THIGH = 6
    SHIN = 7
    FOOT = 8


@dataclass(frozen=True, eq=False)
class BodyPicture:
    """A BGR image with one person in it. `parts` has the same size, and a `BodyPart` for each pixel."""

    image: np.ndarray
    parts: np.ndarray

    def cropped(self) -> BodyPicture:
        """The person's bounding box."""
        x, y, width, height = cv2.boundingRect(self.parts)
        window = np.s_[y : y + height, x : x + width]
        return BodyPicture(self.image[window], self.parts[window])

    def shrunk(self, longest_px: int) -> BodyPicture:
        """A copy whose longer side is at most `longest_px`."""
        zoom = min(longest_px / max(self.parts.shape), 1)
        size = [max(round(zoom * side), 1) for side in self.parts.shape[::-1]]
        return BodyPicture(
            cv2.resize(self.image, size, interpolation=cv2.INTER_AREA),
            cv2.resize(self.parts, size, interpolation=cv2.INTER_NEAREST_EXACT),
        )
