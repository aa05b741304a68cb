"""Rasterization from landmarks: masks, part labels and piecewise affine warps."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.face.landmarks import BROWS, EYES, LIPS, MOUTH, NOSE

LABELS = ("skin", "nose", "brows", "eyes", "lips", "mouth")  # those that landmarks give
CLASSES = ("background", *LABELS, "ears", "hair", "neck")
_SHIFT = 4  # OpenCV takes sub-pixel positions as fixed-point numbers


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.rint(points[..., :2] * (1 << _SHIFT)).astype(np.int32)


def pixel_grid(shape: tuple[int, ...]) -> np.ndarray:
    """Returns the (height, width, 2) grid of pixel coordinates x, y."""
    return np.indices(shape[:2], np.float32)[::-1].transpose(1, 2, 0)


def median(values: np.ndarray) -> np.ndarray:
    """Returns the upper median along the first axis, several times faster than `np.median`."""
    return np.sort(values.T.astype(np.float32, order="C"))[..., len(values) // 2]


def differing(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Returns a uint8 mask that is not 0 wherever two BGR images differ."""
    return cv2.cvtColor(cv2.compare(before, after, cv2.CMP_NE), cv2.COLOR_BGR2GRAY)


def hull(points: np.ndarray) -> np.ndarray:
    """Returns the (n, 2) convex hull of the points' x and y."""
    return cv2.convexHull(np.ascontiguousarray(points[:, :2], np.float32))[:, 0]


def polygon_mask(polygon: np.ndarray, shape: tuple[int, ...], holes: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Returns a uint8 mask that is 1 inside `polygon` and outside its `holes`."""
    mask = np.zeros(shape[:2], np.uint8)
    cv2.fillPoly(mask, [_fixed(polygon)], 1, shift=_SHIFT)
    for hole in holes:
        cv2.fillPoly(mask, [_fixed(hole)], 0, shift=_SHIFT)
    return mask


def polygons_mask(polygons: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Returns a uint8 mask that is 1 inside any of the polygons."""
    mask = np.zeros(shape[:2], np.uint8)
    for polygon in polygons:  # one at a time, or their overlaps would be left out
        cv2.fillPoly(mask, [_fixed(polygon)], 1, shift=_SHIFT)
    return mask


def grown_polygon(polygon: np.ndarray, margin: float) -> np.ndarray:
    """Returns the convex hull of a polygon, with `margin` pixels added all around."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return hull((polygon[:, None] + margin * np.column_stack([np.cos(angles), np.sin(angles)])).reshape(-1, 2))


def label_map(landmarks: np.ndarray, size: int) -> np.ndarray:
    """Rasterizes the face parts as (len(LABELS), size, size) masks from 0 to 1, antialiased so that edges do not jump
    in video.
    """
    points, layers = _fixed(2 * landmarks + 0.5), np.zeros((len(LABELS), 2 * size, 2 * size), np.uint8)
    cv2.fillPoly(layers[0], [cv2.convexHull(points)], 255, shift=_SHIFT)
    for layer, rings in zip(layers[1:], ([NOSE], BROWS, EYES, [LIPS], [MOUTH])):
        for ring in rings:
            cv2.fillPoly(layer, [points[ring]], 255, shift=_SHIFT)
    halved = cv2.resize(layers.reshape(-1, 2 * size), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return halved.reshape(-1, size, size) / np.float32(255)


def piecewise_affine_warp(
    image: np.ndarray, source: np.ndarray, target: np.ndarray, triangles: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Warps `image` triangle by triangle so that its `source` points land on `target`.

    Targets with a depth are drawn far to near. Pixels outside the mesh continue the nearest edge.
    """
    corners = target[triangles]
    order = np.argsort(-corners[..., 2:].sum(axis=(1, 2)), kind="stable").tolist()
    owner = np.full(shape, -1, np.int32)
    for index, each in zip(order, _fixed(corners[order])):
        cv2.fillConvexPoly(owner, each, index, cv2.LINE_8, _SHIFT)
    outside = owner < 0
    nearest = cv2.distanceTransformWithLabels(outside.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    inside = np.flatnonzero(~outside)
    rows, columns = np.array(np.divmod(inside, shape[1]), np.float32)
    # Barycentric weights as planes over the picture, with triangles on the last axis, where numpy is quickest.
    (x1, y1), (x2, y2) = corners.T[:2, [1, 2, 0]], corners.T[:2, [2, 0, 1]]
    planes = np.array([y1 - y2, x2 - x1, x1 * y2 - x2 * y1])
    area = planes[2].sum(axis=0)
    planes /= area + np.copysign(1e-6, area)  # closed lips make flat triangles
    by_x, by_y, base, *sources = (
        np.concatenate([planes, source[triangles].T[:2]]).astype(np.float32).take(owner.take(inside), axis=2)
    )
    weights = (by_x * columns + by_y * rows + base).clip(-0.25, 1.25)
    weights /= np.maximum(weights.sum(axis=0), 0.25)
    x, y = ((weights * each).sum(axis=0).take(nearest - 1) for each in sources)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
