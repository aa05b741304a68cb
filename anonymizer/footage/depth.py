"""Removing the shape of faces from depth maps."""

from __future__ import annotations

from itertools import product

import numpy as np

from veilwing.anonymizer.footage.planning.plan import BOX, EYE, FRAME, Plan

_MARGIN = 0.5  # of a face's box on each side, which takes in the head that was replaced
_LONGEST_GAP_US = 1_000_000  # between a depth map and the frames that say where its faces are
_LAYER_M, _MOST_LAYERS = 0.4, 8  # a head fits in one layer, wherever the mode of its depth lies
_CELLS_ACROSS = 20


def boxes_at(plan: Plan | None, time_us: int, eye: int) -> np.ndarray | None:
    """The (n, 4) boxes around what is concealed in the frames just before and after a time. None without a frame."""
    if plan is None or not len(plan.times_us):
        return None
    apart_us = plan.times_us - time_us
    nearest = int(np.abs(apart_us).argmin())
    if abs(apart_us[nearest]) > _LONGEST_GAP_US:
        return None
    first, last = sorted((nearest, nearest - int(np.sign(apart_us[nearest]))))
    rows = plan.covers[slice(*np.searchsorted(plan.covers[:, FRAME], (first, last + 1)))]
    boxes = rows[rows[:, EYE] == eye][:, BOX]
    margins = _MARGIN * (boxes[:, 2:] - boxes[:, :2]).min(axis=1, keepdims=True)
    return boxes + margins * (-1, -1, 1, 1)


def without_faces(depth_m: np.ndarray, boxes: np.ndarray | None, seen: np.ndarray | None = None) -> np.ndarray:
    """Returns a copy in which each box holds only flat layers. Depths that are not above 0 or not finite stay.

    Where nothing says where the faces are, every cell of a coarse grid is flattened so: in all of the map without
    `boxes`, and outside the box `seen` if that is given.
    """
    result, (height, width) = depth_m.astype(np.float32), depth_m.shape
    if boxes is None or seen is not None:
        side = -(-width // _CELLS_ACROSS)
        x0, y0, x1, y1 = np.zeros(4) if boxes is None or seen is None else seen
        for y, x in product(range(0, height, side), range(0, width, side)):
            if not (x0 <= x and min(x + side, width) <= x1 and y0 <= y and min(y + side, height) <= y1):
                _flatten(result[y : y + side, x : x + side])
    for x0, y0, x1, y1 in np.reshape([] if boxes is None else boxes, (-1, 4)).round().clip(0, 1e6).astype(int):
        _flatten(result[y0:y1, x0:x1])
    return result


def _flatten(depth_m: np.ndarray) -> None:
    """Sets all depths near the commonest to their median, in place, and so on with the rest."""
    left = np.isfinite(depth_m) & (depth_m > 0)
    for _ in range(_MOST_LAYERS):
        if not left.any():
            return
        bins, counts = np.unique(np.round(depth_m[left] / (_LAYER_M / 4)), return_counts=True)
        layer = left & (np.abs(depth_m - bins[counts.argmax()] * _LAYER_M / 4) <= _LAYER_M / 2)
        depth_m[layer] = np.median(depth_m[layer])
        left &= ~layer
    depth_m[left] = np.maximum(np.round(depth_m[left] / _LAYER_M), 1) * _LAYER_M
