"""The plain cover: smooth inpainting from the surroundings that never reads a hidden pixel."""

from __future__ import annotations

import math
from typing import Sequence, Tuple

import cv2
import numpy as np

from veilwing.anonymizer.imaging.raster import polygons_mask

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_ROUNDED_SQUARE = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** 0.7
_FAR_SHARE = 0.1  # the weight of each coarser level
_GREY = np.array([128, 128, 128, 255], np.float32) * np.float32(1e-9)  # for a picture that is all hidden

_Area = Tuple[slice, slice]


def window(polygon: np.ndarray, shape: tuple[int, ...], margin: float) -> tuple[_Area, np.ndarray]:
    """Returns the (row, column) slices around a polygon, clipped to the image, and their top left (x, y).

    They may be empty.
    """
    spans = [
        slice(*(min(max(end, 0), limit) for end in (math.floor(min(at) - margin), math.ceil(max(at) + margin + 1))))
        for at, limit in zip(polygon.T.tolist(), shape[1::-1])
    ]
    return (spans[1], spans[0]), np.array([span.start for span in spans])


def placed_at(corner: np.ndarray, patch_shape: tuple[int, ...], shape: tuple[int, ...]) -> tuple[_Area, _Area]:
    """Where a patch with its top left at `corner` overlaps an image: the image's slices, and the patch's own."""
    area, (x, y) = window(corner + [(0, 0), np.subtract(patch_shape[1::-1], 1)], shape, 0)
    top, left = y - corner[1], x - corner[0]
    return area, (slice(top, top + area[0].stop - y), slice(left, left + area[1].stop - x))


def box_region(box: np.ndarray, scale: float = 1.25) -> np.ndarray:
    """A polygon around a detector's box, rounded less than an ellipse so that it takes in a profile's chin."""
    return (box[:2] + box[2:]) / 2 + _ROUNDED_SQUARE * (scale * (box[2:] - box[:2]) / 2 + 1)


def covered(image: np.ndarray, regions: Sequence[np.ndarray]) -> np.ndarray:
    """A copy of `image` with each polygon filled. No fill sees into any of the regions."""
    if image.dtype != np.uint8 or image.shape[2:] != (3,):  # OpenCV would fill a copy, and leave the face
        raise TypeError("Only BGR pictures of 8 bits can be covered.")
    result, (hidden, masks) = image.copy(), _masks(regions, image.shape)
    for area, mask in masks:
        cv2.copyTo(_inpainted(image[area], hidden[area]), mask, result[area])
    return result


def filled_from(image: np.ndarray, regions: Sequence[np.ndarray], source: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A copy of a `covered` image whose polygons show `source` wherever the mask `known` is 1, and a fill elsewhere."""
    hidden, masks = _masks(regions, image.shape)
    result, unknown = cv2.copyTo(source, hidden & known, image.copy()), hidden & ~known
    for area, mask in masks:
        if (mask & unknown[area]).any() and (mask & known[area]).any():
            cv2.copyTo(_inpainted(result[area], unknown[area]), mask & unknown[area], result[area])
    return result


def _masks(regions: Sequence[np.ndarray], shape: tuple[int, ...]) -> tuple[np.ndarray, list[tuple[_Area, np.ndarray]]]:
    """The mask of all the regions, and for each connected part of it a window with that part's own mask.

    Regions that overlap share a fill. One inside another would have no surroundings, and show as a flat patch.
    """
    hidden, masks = polygons_mask(regions, shape), []
    for outline in cv2.findContours(hidden, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0] if len(regions) else ():
        x, y, width, height = cv2.boundingRect(outline)
        area, corner = window(np.array([(x, y), (x + width, y + height)]), shape, 3 + 0.1 * min(width, height))
        within = cv2.drawContours(np.zeros_like(hidden[area]), [outline - corner], 0, 1, cv2.FILLED)
        masks.append((area, within & hidden[area]))
    return hidden, masks


def _inpainted(patch: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    seen = cv2.copyTo(cv2.cvtColor(patch, cv2.COLOR_BGR2BGRA), 1 - hidden)
    spread = _spread(cv2.pyrDown(seen.astype(np.float32)))  # in 8 bits, the rim's small weights would be rounded
    fill = cv2.divide(spread, cv2.merge([cv2.extractChannel(spread, 3)] * 4), scale=255, dtype=cv2.CV_8U)
    return cv2.pyrUp(cv2.cvtColor(fill, cv2.COLOR_BGRA2BGR), dstsize=hidden.shape[::-1])


def _spread(weighted: np.ndarray) -> np.ndarray:
    """Colour premultiplied by a fourth channel, spread by a convolution pyramid (Farbman et al., 2011)."""
    if max(weighted.shape[:2]) == 1:
        return weighted + _GREY
    return cv2.scaleAdd(cv2.pyrUp(_spread(cv2.pyrDown(weighted)), dstsize=weighted.shape[1::-1]), _FAR_SHARE, weighted)
