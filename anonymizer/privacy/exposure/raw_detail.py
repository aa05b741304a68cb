"""How much of a face or a body still carries raw detail, in its own place. `copy_search` looks elsewhere."""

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
_BLACK = np.zeros(3, np.uint8)
_UNCLIPPED = (np.arange(256) % 255).astype(np.uint8)


def is_exposed(raw: np.ndarray, anonymized: np.ndarray, mask: np.ndarray) -> bool:
    """Returns whether more than EXPOSED_SHARE of the boolean `mask` is unchanged or keeps its raw detail.

    Unchanged pixels are counted separately, since a rim that is thinner than the window does not correlate.
    """
    is_clipped = _is_zero(cv2.LUT(raw, _UNCLIPPED))  # such pixels tell nothing
    untouched = _is_zero(cv2.absdiff(raw, anonymized)) & ~is_clipped
    share = np.count_nonzero(untouched & mask) / np.count_nonzero(mask)
    return bool(share > EXPOSED_SHARE or raw_detail_share(raw, anonymized, mask) > EXPOSED_SHARE)


def raw_detail_share(raw: np.ndarray, anonymized: np.ndarray, mask: np.ndarray) -> float:
    """The share of the `mask` where the two pictures' detail is locally correlated.

    Correlation ignores a tint, a change of contrast and a negative. Only the mask's own pixels take part, or the
    unchanged edge of the hair would make a small new face correlate.
    """
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    raw, anonymized, mask = (each[y : y + height, x : x + width] for each in (raw, anonymized, mask))
    inside = mask.astype(np.float32)
    greys = [inside * (image @ np.full(3, 1 / 3, np.float32)) for image in (raw, anonymized)]
    same = np.zeros_like(mask)
    least_coarse = float(np.interp(mask.any(axis=0).sum(), _WIDTHS_PX, _LEAST_COARSE))
    for fine, coarse, window, least in (_FINE, (*_COARSE, least_coarse)):
        near, far = (inside / _blur(inside, sigma).clip(1e-6) for sigma in (fine, coarse))
        a, b = (near * _blur(grey, fine) - far * _blur(grey, coarse) for grey in greys)
        same |= np.abs(_blur(a * b, window)) > least * np.sqrt(_blur(a * a, window) * _blur(b * b, window)) + 1e-4
    return float(same[mask].mean())


def _is_zero(image: np.ndarray) -> np.ndarray:
    return cv2.inRange(image, _BLACK, _BLACK) > 0


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
