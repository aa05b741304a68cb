"""A picture of a whole person, with the part of the body that each pixel shows."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

# A billboard is the upright rectangle that stands at a person's place and is turned to the camera.
BILLBOARD_WIDTH_M, BILLBOARD_HEIGHTS_M = 1.2, (2.2, -0.2)  # its top and bottom edges, above the ground
UPRIGHT_SIZE = (64, 128)  # the width and height of its image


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
    billboard: np.ndarray | None = None  # its (4, 2) corners in pixels, clockwise from the top left

    def upright(self) -> np.ndarray:
        """The image of the billboard."""
        assert self.billboard is not None
        return upright(self.image, self.billboard)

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
            None if self.billboard is None else (self.billboard + 0.5) * size / self.parts.shape[::-1] - 0.5,
        )


def upright(image: np.ndarray, billboard: np.ndarray) -> np.ndarray:
    """Warps a billboard to an image of UPRIGHT_SIZE, in which lengths no longer depend on the viewpoint."""
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * UPRIGHT_SIZE - 0.5
    matrix = cv2.getPerspectiveTransform(billboard.astype(np.float32), corners.astype(np.float32))
    return cv2.warpPerspective(image, matrix, UPRIGHT_SIZE, borderValue=(128, 128, 128))
