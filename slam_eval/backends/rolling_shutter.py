"""Removing the skew of a rolling shutter from SLAM's images, since ORB-SLAM models only a global shutter."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

_FLOW_WIDTH_PX = 320  # motion is measured on an image of this width
_CORNERS, _FEWEST_INLIERS = 100, 20
_INLIER_PX = 2.0  # wide enough for the parallax of a room, and not for a walking person
_LEAST_DETERMINANT = 0.1  # below it the fit is degenerate, as on corners in a line, and has no usable inverse
_LONGEST_INTERVAL_S = 0.25  # over a longer one, the mean motion says little about the present
_CELL_PX = 16
_NEGLIGIBLE_PX = 0.25  # a smaller skew is not worth the time, or the blur of resampling


class RollingShutterCorrector:
    """Warps each frame to what a global shutter would have taken at the time of its middle row.

    A homography, fitted to Lucas-Kanade tracks from the previous frame, gives each pixel's velocity. That models
    a steady rotation, and travel over a plane. It needs no IMU, so it works alike on every rig.
    """

    def __init__(self, readout_s: float) -> None:
        """`readout_s` is the time from the first row to the last. With 0, images pass unchanged."""
        self._readout_s = readout_s
        self._previous: tuple[int, np.ndarray] | None = None

    def __call__(self, time_us: int, images: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Corrects the grey images of the next frame. All get the first one's warp, so stereo rows stay aligned."""
        if not self._readout_s:
            return images
        height, width = images[0].shape
        scale = _FLOW_WIDTH_PX / width
        small = cv2.resize(images[0], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        previous, self._previous = self._previous, (time_us, small)
        if previous is None or not 0 < (interval_s := (time_us - previous[0]) / 1e6) <= _LONGEST_INTERVAL_S:
            return images
        forward = _homography(previous[1], small)
        if forward is None:
            return images
        # The warp is computed on a grid that reaches one cell beyond the image, and interpolated.
        x, y = ((np.arange(-1, side // _CELL_PX + 2) + 0.5) * _CELL_PX - 0.5 for side in (width, height))
        cells = np.dstack(np.meshgrid(x, y)).astype(np.float32)
        before, after = (cv2.perspectiveTransform(cells * scale, each) for each in (np.linalg.inv(forward), forward))
        velocity = (after - before) / (2 * interval_s * scale)
        skew = velocity * self._readout_s * ((cells[..., 1:] + 0.5) / height - 0.5)
        if np.abs(skew).max() < _NEGLIGIBLE_PX:
            return images
        inside = np.s_[_CELL_PX : _CELL_PX + height, _CELL_PX : _CELL_PX + width]
        map_x, map_y = (cv2.resize(each, None, fx=_CELL_PX, fy=_CELL_PX)[inside] for each in cv2.split(cells + skew))
        return [cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for image in images]


def _homography(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """The dominant motion from one image to the next, or None if too few corners agree on one."""
    corners = cv2.goodFeaturesToTrack(before, _CORNERS, qualityLevel=0.01, minDistance=10)
    if corners is None:
        return None
    tracked, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy(), winSize=(15, 15))
    if found.sum() < _FEWEST_INLIERS:
        return None
    matrix, inliers = cv2.findHomography(corners[found > 0], tracked[found > 0], cv2.RANSAC, _INLIER_PX)
    if matrix is None or inliers.sum() < _FEWEST_INLIERS:
        return None
    return matrix if np.linalg.det(matrix) > _LEAST_DETERMINANT else None
