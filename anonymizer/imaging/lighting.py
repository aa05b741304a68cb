"""Correcting the exposure of a dark or overexposed image, in which the networks miss faces and people."""

from __future__ import annotations

import cv2
import numpy as np

from veilwing.anonymizer.imaging.raster import median

_DIM_LEVEL, _LIT_LEVEL, _MAX_GAIN = 64, 110, 22  # of the median
_OVEREXPOSED_LEVEL, _HIGHLIGHTS = 240, (255 * np.linspace(0, 1, 256) ** 5).astype(np.uint8)


def correct_exposure(image: np.ndarray, whole: np.ndarray | None = None, zoom: float = 1) -> np.ndarray:
    """Brightens a dark image or expands the highlights of an overexposed one. Returns any other image itself.

    A crop is corrected only if the `whole` image it came from has the same fault. `zoom` scales the denoising blur.
    """
    levels = [_level(image)]
    if whole is not None and not _DIM_LEVEL <= levels[0] < _OVEREXPOSED_LEVEL:
        levels.append(_level(whole))
    if min(levels) >= _OVEREXPOSED_LEVEL:
        return cv2.LUT(image, _HIGHLIGHTS)
    if (level := max(levels)) >= _DIM_LEVEL:
        return image
    gain = _LIT_LEVEL / max(level, _LIT_LEVEL / _MAX_GAIN)
    # The blur suppresses the noise that the gain amplifies.
    return cv2.GaussianBlur(cv2.convertScaleAbs(image, alpha=gain), (0, 0), zoom * min(gain / 9, 1.3))


def _level(image: np.ndarray) -> float:
    step = 1 + max(image.shape) // 48
    return float(median(image[::step, ::step].ravel()))
