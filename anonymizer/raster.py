"""Drawing from landmarks: part labels, and textures carried across the mesh."""

from __future__ import annotations

import cv2
import numpy as np

from anonymizer.landmarks import BROWS, EYES, LIPS, MOUTH, NOSE

LABELS = ("skin", "nose", "brows", "eyes", "lips", "mouth")  # those that landmarks give
CLASSES = ("background", *LABELS, "ears", "hair", "neck")
_SHIFT = 4  # OpenCV takes sub-pixel positions as fixed-point numbers


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.round(points[..., :2] * (1 << _SHIFT)).astype(np.int32)


def pixel_places(shape: tuple[int, ...]) -> np.ndarray:
    """(height, width, 2): each pixel's own x and y."""
    return np.indices(shape[:2], np.float32)[::-1].transpose(1, 2, 0)


def hull(points: np.ndarray) -> np.ndarray:
    return cv2.convexHull(np.ascontiguousarray(points[:, :2], np.float32))[:, 0]


def polygon_mask(polygon: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape[:2], np.uint8)
    cv2.fillPoly(mask, [_fixed(polygon)], 1, shift=_SHIFT)
    return mask


def label_map(landmarks: np.ndarray, size: int) -> np.ndarray:
    """(len(LABELS), size, size) from 0 to 1. Edges are smooth so that they do not jump in video."""
    parts = [[hull(landmarks)], [landmarks[NOSE]]]
    parts += [[landmarks[ring] for ring in rings] for rings in (BROWS, EYES, [LIPS], [MOUTH])]
    layers = []
    for polygons in parts:
        layer = np.zeros((2 * size, 2 * size), np.uint8)
        for polygon in polygons:
            cv2.fillPoly(layer, [_fixed(2 * polygon + 0.5)], 255, shift=_SHIFT)
        layers.append(cv2.resize(layer, (size, size), interpolation=cv2.INTER_AREA))
    return np.array(layers, np.float32) / 255


def carry(
    image: np.ndarray, source: np.ndarray, target: np.ndarray, triangles: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Warps `image` triangle by triangle so that its `source` points land on `target`.

    Targets with a depth are drawn far to near. Pixels outside the mesh continue the nearest edge.
    """
    if target.shape[1] == 3:
        triangles = triangles[np.argsort(-target[triangles, 2].mean(axis=1))]
    owner = np.full(shape, -1, np.int32)
    for index, corners in enumerate(_fixed(target[triangles])):
        cv2.fillConvexPoly(owner, corners, index, shift=_SHIFT)
    outside = (owner < 0).astype(np.uint8)
    _, nearest = cv2.distanceTransformWithLabels(outside, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    rows, columns = np.nonzero(owner >= 0)
    corners = np.concatenate([target[triangles, :2], np.ones((len(triangles), 3, 1))], axis=2)
    to_weights = np.linalg.inv(corners + 1e-6 * np.eye(3))  # closed lips make flat triangles
    # With the pixels on the last axis, where numpy is several times quicker.
    by_x, by_y, base, *sources = (
        np.dstack([to_weights.swapaxes(1, 2), source[triangles, :2]])
        .astype(np.float32)
        .T.take(owner[rows, columns], axis=2)
    )
    weights = (by_x * columns.astype(np.float32) + by_y * rows.astype(np.float32) + base).clip(-0.25, 1.25)
    weights /= weights.sum(axis=0).clip(0.25)
    x, y = ((weights * each).sum(axis=0).take(nearest - 1) for each in sources)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
