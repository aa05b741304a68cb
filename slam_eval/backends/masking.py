"""Keeping moving people out of SLAM, which assumes a static scene and can follow one who passes near."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

_CELLS_ACROSS = 80  # the mask and its fill are computed on a grid of this width
_FILL_SIGMA_CELLS = 2.0


def without_keypoints(image: np.ndarray, regions: Sequence[np.ndarray]) -> np.ndarray:
    """Blurs polygons of a grey image until FAST finds no corner there. ORB-SLAM takes no mask.

    The blur fades out over a few cells, since a sharp edge would make corners that move with the person.
    """
    if not len(regions):
        return image
    height, width = image.shape
    scale = _CELLS_ACROSS / width
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    mask = np.zeros(small.shape, np.float32)
    for region in regions:  # one at a time, or their overlaps would be left out
        cv2.fillPoly(mask, [np.rint(region * scale).astype(np.int32)], 1)
    fill = cv2.resize(cv2.GaussianBlur(small, (0, 0), _FILL_SIGMA_CELLS), (width, height))
    weights = cv2.resize(cv2.blur(mask, (3, 3)), (width, height))
    return cv2.blendLinear(fill, image, weights, 1 - weights)
