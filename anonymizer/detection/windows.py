"""Searching only some windows of an image, where a face may be too small for a coarser pass."""

from __future__ import annotations

from typing import Callable

import cv2
import numpy as np

_CELL_PX = 32  # the network's coarsest stride, so that it sees in a window what it would in the whole image
_CONTEXT_PX = 12  # around each box
_RIM_PX = 3  # a row that reaches into it may be of a face that the window cuts


def windows_around(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The (m, 4) windows of an image of this shape that hold all of (n, 4) boxes. Those that touch are merged."""
    cells = np.zeros([-(-side // _CELL_PX) for side in shape[:2]], np.uint8)
    spans = (boxes + np.repeat((-_CONTEXT_PX, _CONTEXT_PX + _CELL_PX), 2)).clip(0) // _CELL_PX
    for x0, y0, x1, y1 in spans.astype(int).tolist():
        cells[y0:y1, x0:x1] = 1
    corners, sizes = np.hsplit(cv2.connectedComponentsWithStats(cells, connectivity=4)[2][1:, :4], 2)
    return np.minimum(_CELL_PX * np.hstack([corners, corners + sizes]), np.tile(shape[1::-1], 2))


def rows_in_windows(search: Callable[[np.ndarray], np.ndarray], image: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """The rows that `search` gives for the windows, in the image's pixels."""
    found = [np.zeros((0, 15))]
    for window in windows:
        rows = search(image[window[1] : window[3], window[0] : window[2]])
        rows[:, 1:] += np.tile(window[:2], 7)
        found.append(rows[is_within(rows[:, 1:5], window[None], image.shape)])
    return np.vstack(found)


def is_within(boxes: np.ndarray, windows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Whether each box lies wholly in one of the windows. At the image's edge it may reach beyond."""
    low = np.where(windows[:, :2] > 0, windows[:, :2] + _RIM_PX, -np.inf)
    high = np.where(windows[:, 2:] < shape[1::-1], windows[:, 2:] - _RIM_PX, np.inf)
    inside = np.asarray(((boxes[:, None, :2] > low) & (boxes[:, None, 2:] < high)).all(axis=2))
    return np.asarray(inside.any(axis=1))
