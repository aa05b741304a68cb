"""The plain cover: a smooth fill from the surroundings that never reads a hidden pixel."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

from anonymizer.raster import polygon_mask


def window(polygon: np.ndarray, shape: tuple[int, ...], margin: float) -> tuple[tuple[slice, slice], np.ndarray]:
    """The part of a picture around a polygon, and its top left corner. It may be empty."""
    limit = (shape[1], shape[0])
    low = np.floor(polygon.min(axis=0) - margin).clip(0, limit).astype(int)
    high = np.ceil(polygon.max(axis=0) + margin + 1).clip(0, limit).astype(int)
    return (slice(low[1], high[1]), slice(low[0], high[0])), low


def box_region(box: np.ndarray, scale: float = 1.25) -> np.ndarray:
    """A polygon around a detector's box, rounded less than an ellipse so that it takes in a profile's chin."""
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return (box[:2] + box[2:]) / 2 + np.sign(circle) * np.abs(circle) ** 0.7 * (scale * (box[2:] - box[:2]) / 2 + 1)


def covered(image: np.ndarray, regions: Sequence[np.ndarray]) -> np.ndarray:
    """A copy of `image` with each polygon filled. No fill sees into any of the regions."""
    result = image.copy()
    hidden = np.zeros(image.shape[:2], bool)
    masks = []
    for region in regions:
        area, corner = window(region, image.shape, 4 + 0.1 * np.ptp(region, axis=0).max())
        if hidden[area].size:
            masks.append((area, polygon_mask(region - corner, hidden[area].shape) > 0))
            hidden[area] |= masks[-1][1]
    for area, mask in masks:
        weighted = cv2.cvtColor(image[area].astype(np.float32), cv2.COLOR_BGR2BGRA)
        weighted[hidden[area]] = 0
        np.copyto(result[area], cv2.convertScaleAbs(_spread(weighted))[..., :3], where=mask[..., None])
    return result


def _spread(weighted: np.ndarray) -> np.ndarray:
    """Push-pull interpolation (Gortler et al., 1996) of colour premultiplied by a fourth channel."""
    height, width = weighted.shape[:2]
    weight = cv2.merge([cv2.extractChannel(weighted, 3)] * 4)  # numpy is slow to broadcast over so few channels
    if max(height, width) == 1:
        return weighted / weight if weight.all() else np.full_like(weighted, 128)
    coarse = cv2.pyrUp(_spread(cv2.pyrDown(weighted)))[:height, :width]
    return weighted / np.maximum(weight, 0.5) + (1 - np.minimum(2 * weight, 1)) * coarse
