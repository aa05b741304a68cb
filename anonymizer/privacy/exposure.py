"""Whether a face still shows: how much of it carries the raw frame's detail."""

from __future__ import annotations

import cv2
import numpy as np

EXPOSED_SHARE = 0.1
_FINE_PX, _COARSE_PX, _WINDOW_PX = 0.6, 1.2, 2.5
_SAME_DETAIL = 0.8


def raw_detail_share(raw: np.ndarray, anonymized: np.ndarray, face: np.ndarray) -> float:
    """The share of the `face` mask where the two pictures' fine detail is locally correlated.

    Correlation ignores a tint or a change of contrast, and falls only slowly with added noise.
    """
    before, after = _detail(raw), _detail(anonymized)
    shared, first, second = (
        cv2.GaussianBlur(a * b, (0, 0), _WINDOW_PX) for a, b in ((before, after), (before, before), (after, after))
    )
    return float((np.abs(shared) > _SAME_DETAIL * np.sqrt(first * second) + 1e-4)[face].mean())


def _detail(image: np.ndarray) -> np.ndarray:
    grey = image.mean(axis=2, dtype=np.float32)
    return cv2.GaussianBlur(grey, (0, 0), _FINE_PX) - cv2.GaussianBlur(grey, (0, 0), _COARSE_PX)
