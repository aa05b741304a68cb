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
    shared = _shared_areas(box, corners)
    return shared / (_area(box) + _area(corners) - shared + 1e-6)


def overlaps_any(box: np.ndarray, others: list[np.ndarray]) -> bool:
    """Returns whether one of `others` overlaps `box` enough to count as the same face."""
    return bool((overlaps(box, others) > _SAME_FACE_IOU).any())


def largest_share_within(box: np.ndarray, others: list[np.ndarray]) -> float:
    """The largest share of a box's area that lies within one of `others`."""
    return float(_shared_areas(box, np.reshape(others, (-1, 4)).T).max(initial=0) / max(float(_area(box)), 1e-6))


def centres_and_sizes(boxes: np.ndarray | list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) `centre_of` and the (n,) `longer_side` of each of n boxes."""
    starts, ends = np.asarray(boxes, float).reshape(-1, 2, 2).transpose(1, 0, 2)
    return (starts + ends) / 2, (ends - starts).max(axis=1)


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


def _area(corners: np.ndarray) -> np.ndarray:
    """Of a box, or of each column of a (4, n) array."""
    return np.asarray((corners[2] - corners[0]) * (corners[3] - corners[1]))


def _shared_areas(box: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The area that a box shares with each column of a (4, n) array."""
    sides = np.maximum(np.minimum(box[2:, None], corners[2:]) - np.maximum(box[:2, None], corners[:2]), 0)
    return np.asarray(sides[0] * sides[1])
