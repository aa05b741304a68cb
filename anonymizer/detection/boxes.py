"""Box utilities. A box is (x0, y0, x1, y1) in pixels.

A detector network returns one row of 15 numbers per face: score, box, and five keypoints as x and y.
"""

from __future__ import annotations

from typing import Protocol

import cv2
import numpy as np

_SAME_FACE_IOU = 0.35
_USUAL_POINTS = np.array([(0.28, 0.39), (0.72, 0.39), (0.5, 0.58), (0.32, 0.75), (0.68, 0.75)])


class Network(Protocol):
    """One pass of a face detector."""

    name: str

    def __call__(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Rows of score, x0, y0, x1, y1 and five points. The image's sides are multiples of 32."""


def non_maximum_suppression(rows: np.ndarray) -> np.ndarray:
    """Non-maximum suppression: the best of each group of overlapping rows, by falling score."""
    sized = np.hstack([rows[:, 1:3], rows[:, 3:5] - rows[:, 1:3]])
    return rows[np.ravel(cv2.dnn.NMSBoxes(sized.tolist(), rows[:, 0].tolist(), 0, _SAME_FACE_IOU)).astype(int)]


def overlaps(box: np.ndarray, others: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """Returns the intersection over union (IoU) of `box` with each of `others`."""
    if not len(others):
        return np.zeros(0)
    corners = np.asarray(others).reshape(-1, 4).T
    (x0, y0, x1, y1), sizes = box, corners[2:] - corners[:2]
    width, height = np.maximum(np.minimum(box[2:, None], corners[2:]) - np.maximum(box[:2, None], corners[:2]), 0)
    shared = width * height
    return shared / ((x1 - x0) * (y1 - y0) + sizes[0] * sizes[1] - shared + 1e-6)


def overlaps_any(box: np.ndarray, others: list[np.ndarray]) -> bool:
    """Returns whether one of `others` overlaps `box` enough to count as the same face."""
    return bool((overlaps(box, others) > _SAME_FACE_IOU).any())


def share_within(box: np.ndarray, other: np.ndarray) -> float:
    """The share of a box's area that lies within another."""
    shared = np.minimum(box[2:], other[2:]) - np.maximum(box[:2], other[:2])
    return float(shared.clip(0).prod() / max((box[2:] - box[:2]).prod(), 1e-6))


def usual_points(boxes: np.ndarray) -> np.ndarray:
    """The (n, 10) keypoints that frontal faces have in these (n, 4) boxes, for a detector that gives none."""
    return (boxes[:, None, :2] + _USUAL_POINTS * (boxes[:, None, 2:] - boxes[:, None, :2])).reshape(-1, 10)


def longer_side(box: np.ndarray) -> float:
    """The size of a face at any roll. For an upright face it is the box's height."""
    x0, y0, x1, y1 = box.tolist()
    return max(x1 - x0, y1 - y0)


def centre_of(box: np.ndarray) -> np.ndarray:
    """The (x, y) of a box's centre."""
    return (box[:2] + box[2:]) / 2


def grown_box(box: np.ndarray, margin: float) -> np.ndarray:
    """The box with `margin` pixels added on every side."""
    return box + (-margin, -margin, margin, margin)


def box_corners(box: np.ndarray) -> np.ndarray:
    """The box as a (4, 2) polygon."""
    return box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)
