"""Putting a painted crop back into the picture, so that it looks as if the same camera had taken it.

It reads only the covered picture, in which no hidden pixel is left.
"""

from __future__ import annotations

import math
from pathlib import Path

import cv2
import numpy as np

from anonymizer.cover import window
from anonymizer.crop import Crop
from anonymizer.raster import pixel_places, polygon_mask
from anonymizer.record import Tone
from anonymizer.runtime import PictureNet

_FEATHER_SIDES = 0.02
_DETAIL_FROM_ZOOM = 0.75  # at smaller zooms the picture has more pixels than the painters
_SOFTENING_PX, _DETAIL_SHARE = 0.55, 0.7
_FULL_CHROMA = 10  # of skin in ordinary footage, in steps of tone
_TO_GREY = np.full((1, 3), 1 / 3)
_MOST_GRAIN = 14  # grey levels; anything stronger is an edge, and must not be copied


class Blender:
    def __init__(self, weights: Path) -> None:
        self._detail = PictureNet(weights / "detail.onnx")

    def __call__(
        self, image: np.ndarray, painted: np.ndarray, crop: Crop, region: np.ndarray, face: np.ndarray
    ) -> None:
        """The last line of Lee et al.'s Algorithm 2. The region is wholly the painter's; the fade lies outside it.

        `face` is the polygon that keeps the painter's own texture.
        """
        feather_px = _FEATHER_SIDES * crop.side + 1
        large = crop.zoom < _DETAIL_FROM_ZOOM
        area, corner = window(region, image.shape, 0.15 * crop.side if large else feather_px)
        patch = image[area]
        if not patch.size:
            return
        if large:
            painted = self._doubled(painted)
        elif crop.zoom > 1.2:  # a small face, which would alias
            painted = cv2.GaussianBlur(painted, (0, 0), 0.4 * crop.zoom)
        matrix = Crop(crop.centre - corner, crop.side, len(painted), crop.roll).matrix
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        placed = cv2.warpAffine(painted, matrix, patch.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
        inside = polygon_mask(region - corner, patch.shape)
        if large and not inside.all():
            beside_face = _distance_to(polygon_mask(face - corner, patch.shape)) / (3 * feather_px)
            placed += beside_face.clip(0, 1) * _mirrored_grain(patch, inside, 0.7 / crop.zoom)
        share = (1 - _distance_to(inside) / feather_px).clip(0, 1)
        patch[:] = (patch + share * (placed - patch)).round().clip(0, 255)

    def _doubled(self, painted: np.ndarray) -> np.ndarray:
        """The network learnt from soft pictures, and would make a painter's own fine grain harsh."""
        soft = cv2.GaussianBlur(painted, (0, 0), _SOFTENING_PX)
        plain = cv2.resize(painted, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        return plain + _DETAIL_SHARE * (self._detail(soft.transpose(2, 0, 1) / 127.5 - 1) - plain)


def graded(face: np.ndarray, tone: Tone, image: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """A painted face with no more colour than its skin tone suggests, and within the picture's black and white."""
    colour = 255 * tone.colour
    middle, grey = float(colour.mean()), cv2.transform(face, _TO_GREY)
    vivid = min(1, math.hypot(tone.red, tone.yellow) / _FULL_CHROMA * 16 / min(max(tone.lightness, 10), 16))
    if vivid < 1:
        face = face + (1 - vivid) * skin[..., None] * (grey[..., None] * (colour + 4) / (middle + 4) - face)
    step = max(1, min(image.shape[:2]) // 64)
    levels = np.sort(cv2.transform(image[::step, ::step], _TO_GREY), axis=None)
    black, white = levels[[len(levels) // 500, -1 - len(levels) // 500]].tolist()
    up, down = max(white - middle, 0.45 * middle, 1), max(middle - black, 0.4 * middle, 1)
    lead = grey - middle
    reach = np.square(np.square(np.maximum(lead / up, -lead / down)))
    return face + (skin * lead * (1 / np.sqrt(np.sqrt(1 + reach)) - 1))[..., None]


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3)[..., None]


def _mirrored_grain(patch: np.ndarray, inside: np.ndarray, sigma: float) -> np.ndarray:
    """The fine texture of hair and background around a region, mirrored into it. It hides the seam."""
    grey, outside = cv2.transform(patch.astype(np.float32), _TO_GREY), (1 - inside).astype(np.float32)
    smooth = cv2.GaussianBlur(grey * outside, (0, 0), sigma) / cv2.GaussianBlur(outside, (0, 0), sigma).clip(1e-3)
    grain = (grey - smooth) * outside
    grain *= np.exp(-cv2.GaussianBlur(grain**2, (0, 0), sigma) / _MOST_GRAIN**2)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5)
    inward = np.dstack(np.gradient(cv2.GaussianBlur(depth - _distance_to(inside)[..., 0], (0, 0), 2 * sigma))[::-1])
    places = pixel_places(grey.shape) - 2 * depth[..., None] * inward
    return cv2.remap(grain, places[..., 0], places[..., 1], cv2.INTER_LINEAR)[..., None]
