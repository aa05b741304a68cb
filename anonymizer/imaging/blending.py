"""Putting a painted crop back into the picture, so that it looks as if the same camera had taken it.

It reads only the covered picture, in which no hidden pixel is left.
"""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.detection.boxes import box_corners
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.imaging.cover import window
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import hull, polygon_mask
from veilwing.anonymizer.models.runtime import PictureNet

_FEATHER_SIDES = 0.02
_SHARPER_FROM_ZOOM, _DETAIL_FROM_ZOOM = 0.85, 0.6  # at smaller zooms the picture has more pixels than the generators
_SHARPENING, _SOFTENING_PX = 0.4, 0.52
_NEIGHBOURS, _OVERSHOOT = np.ones((3, 3), np.uint8), 3  # the second in grey levels
_FULL_CHROMA = 10  # of skin in ordinary footage, in steps of tone
_TO_GREY = np.full((1, 3), 1 / 3)
_PALEST_SKIN, _AROUND = 1.5 * 255, np.ones((13, 13), np.uint8)
_MOST_GRAIN = 14  # grey levels; anything stronger is an edge, and must not be copied


class SharpnessMatcher:
    """Matches a generated crop's sharpness to its size in the image, by blurring, sharpening or super-resolution."""

    def __init__(self, weights: Path) -> None:
        self._detail = PictureNet(weights / "detail.onnx")

    def __call__(self, painted: np.ndarray, zoom: float) -> np.ndarray:
        """Returns the crop as uint8, at twice the size for a large face. `zoom` is crop pixels per image pixel."""
        if zoom < _DETAIL_FROM_ZOOM:
            painted = self._doubled(painted)
        elif zoom < _SHARPER_FROM_ZOOM:
            painted = cv2.addWeighted(painted, 1 + _SHARPENING, cv2.GaussianBlur(painted, (5, 5), 1), -_SHARPENING, 0)
        elif zoom > 1.2:  # a small face, which would alias
            painted = cv2.GaussianBlur(painted, (0, 0), 0.4 * zoom)
        return cv2.convertScaleAbs(np.maximum(painted, 0))

    def _doubled(self, painted: np.ndarray) -> np.ndarray:
        """Super-resolves by 2.

        The input is blurred first: the network was trained on soft images, and would amplify the generator's grain.
        The output keeps near the range of each pixel's neighbours, or strong edges would ring.
        """
        soft = cv2.GaussianBlur(painted, (0, 0), _SOFTENING_PX)
        low, high = (
            cv2.resize(bound(painted, _NEIGHBOURS), None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)
            for bound in (cv2.erode, cv2.dilate)
        )
        return self._detail(soft.transpose(2, 0, 1) / 127.5 - 1).clip(low - _OVERSHOOT, high + _OVERSHOOT)


def blend(image: np.ndarray, finished: np.ndarray, crop: Crop, region: np.ndarray, face: np.ndarray | None) -> None:
    """Composites a crop into `image` in place (the last line of Lee et al.'s Algorithm 2).

    `region` is replaced entirely, and the feathering lies outside it.

    Outside the hull of the points `face`, a large face gets the grain of its surroundings. With None it gets none.
    """
    feather_px = _FEATHER_SIDES * crop.side + 1
    face = face if crop.zoom < _DETAIL_FROM_ZOOM else None
    area, corner = window(region, image.shape, feather_px if face is None else 0.15 * crop.side)
    patch = image[area]
    if not patch.size:
        return
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    if crop.side > len(finished):  # a cubic warp costs five times a linear one, and far more than a cubic resize
        finished = cv2.resize(finished, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = Crop(crop.centre - corner, crop.side, len(finished), crop.roll).matrix
    placed = cv2.warpAffine(finished, matrix, patch.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    inside = polygon_mask(region - corner, patch.shape)
    away_px = _distance_to(inside)
    if face is not None and not inside.all():
        beside_face = np.minimum(_distance_to(polygon_mask(hull(face) - corner, patch.shape)) / (3 * feather_px), 1)
        grain = beside_face * _mirrored_grain(patch, inside, away_px, 0.7 / crop.zoom)
        placed = cv2.add(placed, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    kept = np.minimum(away_px / feather_px, 1)
    patch[:] = cv2.blendLinear(patch, placed, kept, 1 - kept)


def composite(image: np.ndarray, layer: np.ndarray, crop: Crop) -> None:
    """Composites a square BGRA image of a crop over `image`, in place."""
    x, y, width, height = cv2.boundingRect(cv2.extractChannel(layer, 3))
    crop = Crop(crop.centre, crop.side, len(layer), crop.roll)
    area, corner = window(crop.to_picture(box_corners(np.array([x, y, x + width, y + height], float))), image.shape, 1)
    if image[area].size:
        matrix, flags = replace(crop, centre=crop.centre - corner).matrix, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        placed = cv2.warpAffine(layer, matrix, image[area].shape[1::-1], flags=flags)
        alpha = cv2.extractChannel(placed, 3) / np.float32(255)
        image[area] = cv2.blendLinear(cv2.cvtColor(placed, cv2.COLOR_BGRA2BGR), image[area], alpha, 1 - alpha)


def limit_gamut(face: np.ndarray, tone: Tone, image: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """Limits a generated face's saturation to that of its skin tone, and its range to the image's black and white."""
    colour = 255 * tone.colour
    middle, grey = float(colour.sum()) / 3, cv2.transform(face, _TO_GREY)
    vivid = min(1, math.hypot(tone.red, tone.yellow) / _FULL_CHROMA * 16 / min(max(tone.lightness, 10), 16))
    if vivid < 1:
        share, tinted = (1 - vivid) * skin, cv2.transform(face, (colour[:, None] + 4) / (middle + 4) * _TO_GREY)
        face = cv2.blendLinear(tinted, face, share, 1 - share)
    levels = np.sort(cv2.transform(cv2.resize(image, (64, 48), interpolation=cv2.INTER_NEAREST), _TO_GREY), axis=None)
    black, white = levels[[len(levels) // 500, -1 - len(levels) // 500]].tolist()
    up, down = max(white - middle, 0.45 * middle, 1), max(middle - black, 0.4 * middle, 1)
    lead = grey - middle
    reach = np.square(np.square(np.maximum(lead / up, lead / -down)))
    return face + cv2.merge([skin * lead * (1 / np.sqrt(np.sqrt(1 + reach)) - 1)] * 3)


def remove_halo(face: np.ndarray, tone: Tone, surroundings: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """Removes the ragged edge and halo that the generators leave where dark skin meets a bright background."""
    palest_skin = np.tile(_PALEST_SKIN * tone.colour, (len(face), 1))  # a whole row, which numpy spreads quickly
    capped = np.minimum(face, np.maximum(cv2.dilate(surroundings, _AROUND), palest_skin))
    on_edge, beside = np.square(4 * skin * (1 - skin)), np.minimum(3 * (1 - skin), 1)
    face = cv2.blendLinear(capped, face, beside, 1 - beside)
    return cv2.blendLinear(cv2.GaussianBlur(face, (3, 3), 0.9), face, on_edge, 1 - on_edge)


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3)


def _mirrored_grain(patch: np.ndarray, inside: np.ndarray, away_px: np.ndarray, sigma: float) -> np.ndarray:
    """Mirrors the fine texture of hair and background into a region, to hide the seam."""
    grey, outside = cv2.transform(patch.astype(np.float32), _TO_GREY), (1 - inside).astype(np.float32)
    smooth = cv2.GaussianBlur(grey * outside, (0, 0), sigma) / cv2.GaussianBlur(outside, (0, 0), sigma).clip(1e-3)
    grain = (grey - smooth) * outside
    grain *= np.exp(-cv2.GaussianBlur(grain**2, (0, 0), sigma) / _MOST_GRAIN**2)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5)
    down, across = np.gradient(cv2.GaussianBlur(depth - away_px, (0, 0), 2 * sigma))
    rows, columns = (np.arange(side, dtype=np.float32) for side in grey.shape)
    return cv2.remap(grain, columns - 2 * depth * across, rows[:, None] - 2 * depth * down, cv2.INTER_LINEAR)
