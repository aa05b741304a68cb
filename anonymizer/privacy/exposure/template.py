"""A part of a raw image, reduced to what is needed to find it again in another image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from veilwing.anonymizer.privacy.exposure.sift import Features, sift_features

# Larger faces and heads are shrunk to this, which bounds time and memory and averages out added noise.
_FACE_SIZE_PX, _HEAD_SIZE_PX = 36, 72
_FACE_MARGIN = 0.25  # of the face's size, so that filters and descriptors have pixels beyond its outline
_PIXELS_PER_KEYPOINT, _MIN_KEYPOINTS = 50, 36


@dataclass(frozen=True, eq=False)
class Template:
    """A grey crop, and the mask of its pixels that are to be found."""

    grey: np.ndarray  # float32
    mask: np.ndarray  # uint8, 0 or 1
    to_image: np.ndarray  # (3, 3): from the crop's pixels to those of the raw image

    @staticmethod
    def of_subject(image: np.ndarray, box: tuple[int, int, int, int], mask: np.ndarray) -> Template:
        """Builds the template of a face or a body.

        `box` is x0, y0, x1, y1 (ends exclusive) in the BGR `image`, and `mask` has the size of the box.
        """
        size = float(np.sqrt(np.count_nonzero(mask)))
        margin = round(_FACE_MARGIN * size)
        x0, y0 = max(box[0] - margin, 0), max(box[1] - margin, 0)
        crop = image[y0 : box[3] + margin, x0 : box[2] + margin]
        face = np.zeros(crop.shape[:2], np.float32)
        face[box[1] - y0 : box[3] - y0, box[0] - x0 : box[2] - x0] = mask
        return _shrunk(crop, face, (x0, y0), _FACE_SIZE_PX / size)

    @staticmethod
    def of_surroundings(crop: np.ndarray, corner: tuple[int, int]) -> Template:
        """A whole BGR crop around a subject, whose top left pixel is at `corner` in the raw image."""
        everything = np.ones(crop.shape[:2], np.float32)
        return _shrunk(crop, everything, corner, _HEAD_SIZE_PX / np.sqrt(everything.size))

    @cached_property
    def area(self) -> int:
        """The mask's area, in crop pixels."""
        return cv2.countNonZero(self.mask)

    @cached_property
    def interior(self) -> np.ndarray:
        """The mask without its outline, as booleans."""
        return cv2.erode(self.mask, np.ones((5, 5), np.uint8)) > 0

    @cached_property
    def centre(self) -> complex:
        """The centre of the mask's bounding box, as x + iy in crop pixels."""
        x, y, width, height = cv2.boundingRect(self.mask)
        return complex(x + (width - 1) / 2, y + (height - 1) / 2)

    @cached_property
    def features(self) -> Features:
        """Keypoints in the mask and on its outline."""
        grown = cv2.dilate(self.mask, np.ones((5, 5), np.uint8))
        return sift_features(self.grey, grown, max(self.area // _PIXELS_PER_KEYPOINT, _MIN_KEYPOINTS))


def _shrunk(crop: np.ndarray, mask: np.ndarray, corner: tuple[int, int], zoom: float) -> Template:
    grey: np.ndarray = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY).astype(np.float32)
    before = np.array(grey.shape[::-1])
    after = np.ceil(before * min(zoom, 1)).astype(int)
    grey, mask = (cv2.resize(each, after.tolist(), interpolation=cv2.INTER_AREA) for each in (grey, mask))
    sx, sy = before / after
    to_image = np.array([[sx, 0, corner[0] + (sx - 1) / 2], [0, sy, corner[1] + (sy - 1) / 2], [0, 0, 1]])
    return Template(grey, (mask > 0.5).astype(np.uint8), to_image)
