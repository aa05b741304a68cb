"""How much of a face still carries the raw frame's detail, in its own place. `copy_search` looks elsewhere."""

from __future__ import annotations

import cv2
import numpy as np

EXPOSED_SHARE = 0.1
# Gaussian sigmas in pixels for a band of detail and for the window, then the correlation that counts.
# The fine band finds narrow strips of raw face; the coarse one sees through added noise. A new face has
# its eyes where the old one had, and often reaches 0.9 without sharing a pixel, hence the high thresholds.
_FINE, _COARSE = (0.3, 1.0, 1.5, 0.96), (1.2, 2.5, 4.0)
# In a small face the coarse band holds little more than where eyes, nose and mouth are, which a new face shares.
_WIDTHS_PX, _LEAST_COARSE = (32, 48), (0.98, 0.965)


def is_exposed(raw: np.ndarray, anonymized: np.ndarray, face: np.ndarray) -> bool:
    """Returns whether more than EXPOSED_SHARE of the boolean `face` mask is unchanged or keeps its raw detail.

    Unchanged pixels are counted separately, since a rim that is thinner than the window does not correlate.
    """
    pixels = raw[face]
    untouched = (pixels == anonymized[face]).all(axis=1) & (pixels % 255).any(axis=1)  # clipped ones tell nothing
    return bool(untouched.mean() > EXPOSED_SHARE or raw_detail_share(raw, anonymized, face) > EXPOSED_SHARE)


def raw_detail_share(raw: np.ndarray, anonymized: np.ndarray, face: np.ndarray) -> float:
    """The share of the `face` mask where the two pictures' detail is locally correlated.

    Correlation ignores a tint, a change of contrast and a negative. Only the face's own pixels take part, or the
    unchanged edge of the hair would make a small new face correlate.
    """
    x, y, width, height = cv2.boundingRect(face.astype(np.uint8))
    raw, anonymized, face = (each[y : y + height, x : x + width] for each in (raw, anonymized, face))
    inside = face.astype(np.float32)
    greys = [inside * (image @ np.full(3, 1 / 3, np.float32)) for image in (raw, anonymized)]
    same = np.zeros_like(face)
    least_coarse = float(np.interp(face.any(axis=0).sum(), _WIDTHS_PX, _LEAST_COARSE))
    for fine, coarse, window, least in (_FINE, (*_COARSE, least_coarse)):
        near, far = (inside / _blur(inside, sigma).clip(1e-6) for sigma in (fine, coarse))
        a, b = (near * _blur(grey, fine) - far * _blur(grey, coarse) for grey in greys)
        same |= np.abs(_blur(a * b, window)) > least * np.sqrt(_blur(a * a, window) * _blur(b * b, window)) + 1e-4
    return float(same[face].mean())


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
