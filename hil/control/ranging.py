"""A person's distance, by block matching of their trunk between the anonymized images."""

from __future__ import annotations

import math
from typing import Sequence

import cv2
import numpy as np

from veilwing.core.camera import StereoCamera

_TRUNK = np.array([[0.2, 0.2], [0.8, 0.55]])  # its corners, in the size of the person's box
_STATURE_M = 1.7
_NEAREST_SHARE, _FARTHEST_SHARE = 0.3, 1.5  # of the distance by stature; someone who is seated or cut off is nearer
_LEAST_CORRELATION, _LEAST_BLOCK_PX = 0.6, 3


def person_in_camera_frame(images: Sequence[np.ndarray], box: np.ndarray, camera: StereoCamera) -> np.ndarray:
    """Returns the position in m of the trunk of the person in a box of the left image.

    Where the trunk does not match, as under a plain cover, the distance is that of an adult of the box's height.
    """
    corners = box[:2] + _TRUNK * (box[2:] - box[:2])
    by_stature_px = camera.baseline_m / _STATURE_M * max(box[3] - box[1], 1)
    disparity_px = _disparity(images, corners, by_stature_px / _FARTHEST_SHARE, by_stature_px / _NEAREST_SHARE)
    ray = np.append((corners.mean(axis=0) - camera.centre) / camera.focal_px, 1)
    return ray * camera.focal_px * camera.baseline_m / (disparity_px or by_stature_px)


def _disparity(images: Sequence[np.ndarray], corners: np.ndarray, least_px: float, most_px: float) -> float | None:
    """The peak of the normalized cross-correlation along the row, refined by a parabola. None without a clear one."""
    (x0, y0), (x1, y1) = corners.clip(0, images[0].shape[1::-1]).round().astype(int)
    least, most = math.floor(least_px), min(math.ceil(most_px) + 1, x0)
    if min(x1 - x0, y1 - y0, most - least) < _LEAST_BLOCK_PX:
        return None
    strip, block = images[1][y0:y1, x0 - most : x1 - least], images[0][y0:y1, x0:x1]
    scores = cv2.matchTemplate(strip, block, cv2.TM_CCOEFF_NORMED)[0, ::-1]
    best = int(scores.argmax())
    if not 0 < best < len(scores) - 1 or scores[best] < _LEAST_CORRELATION:
        return None
    before, peak, after = scores[best - 1 : best + 2].tolist()
    return least + best + (after - before) / (2 * (2 * peak - before - after))
