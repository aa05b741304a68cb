"""A layer on which a figure's parts are painted from back to front, each shaded as a rounded solid."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.imaging.cover import window
from veilwing.anonymizer.imaging.raster import hull, polygons_mask

_ANGLES = np.linspace(0, 2 * np.pi, 20, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_LIGHT = (0.45, 0.45)  # how strongly a surface brightens as it turns to the left, and upward
_RIM, _SHADOW = 0.6, 0.3  # the light at a part's edge, and how much a part darkens what is just behind it


def ellipse(centre: np.ndarray, across: np.ndarray, along: np.ndarray) -> np.ndarray:
    """A polygon with these two semi-axes, which are vectors."""
    return centre + _CIRCLE @ np.array([across, along])


def tube(points: np.ndarray, radii: Sequence[float] | np.ndarray) -> list[np.ndarray]:
    """Convex polygons that together make a limb through these points, with these radii."""
    rings = [point + radius * _CIRCLE for point, radius in zip(points, radii)]
    return [hull(np.vstack(pair)) for pair in zip(rings, rings[1:])]


class Canvas:
    """Colour, premultiplied by `alpha`. Both are float32."""

    def __init__(self, width: int, height: int) -> None:
        self.colour, self.alpha = np.zeros((height, width, 3), np.float32), np.zeros((height, width), np.float32)

    def solid(
        self, polygons: Sequence[np.ndarray], radius: float, paint: np.ndarray, placed: np.ndarray | None = None
    ) -> None:
        """Paints the union of the polygons, rounded over `radius` pixels, or flat if that is 0.

        `paint` is a colour, or a texture that the (2, 3) affine map `placed` lays onto the canvas.
        """
        area, corner = window(np.vstack(polygons), self.alpha.shape, radius + 2)
        under = self.colour[area]
        if not under.size:
            return
        mask = polygons_mask([polygon - corner for polygon in polygons], under.shape).astype(np.float32)
        if placed is None:
            over: np.ndarray = cv2.repeat(paint.astype(np.float32).reshape(1, 1, 3), *mask.shape)
        else:
            matrix = np.column_stack([placed[:, :2], placed[:, 2] - corner])
            over = cv2.warpAffine(paint, matrix, under.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
        kept = 1 - mask
        if radius:
            side = 2 * round(0.55 * radius) + 1
            height = cv2.blur(cv2.blur(mask, (side, side)), (side, side))
            leftward, upward = (cv2.Sobel(height, -1, dx, 1 - dx, ksize=1, scale=side / 4) for dx in (1, 0))
            light = _RIM + (1 - _RIM) * (2 * height - 0.85) + _LIGHT[0] * leftward + _LIGHT[1] * upward
            mask_lit, kept = mask * light, kept * (1 - 2 * _SHADOW * height.clip(max=0.5))
        else:
            mask_lit = mask
        cv2.multiply(under, cv2.merge([kept] * 3), under)
        cv2.accumulateProduct(over, cv2.merge([mask_lit] * 3), under)
        np.maximum(self.alpha[area], mask, out=self.alpha[area])
