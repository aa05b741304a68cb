"""Judging an anonymizer's output against labelled boxes: faces left as they were, and area changed for nothing."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import ArrayLike

from veilwing.anonymizer.privacy.exposure.raw_detail import raw_detail_share

_WIDTHS = {"20 px and up": (20, np.inf), "10 to 20 px": (10, 20)}
_CHANGED_LEVELS = 12  # past what saving as JPEG or H.264 does


class Coverage:
    def __init__(self) -> None:
        self.left: dict[str, list[bool]] = {band: [] for band in _WIDTHS}
        self._changed = self._away = 0

    @property
    def area_changed(self) -> float:
        """Of the pixels further than half a face from every face."""
        return self._changed / self._away

    def add(self, raw: np.ndarray, result: np.ndarray, boxes: ArrayLike, people: np.ndarray | None = None) -> None:
        """The mask `people` is left out of the area that is away from faces."""
        if raw.shape != result.shape:
            raise ValueError("its size has changed")
        changed = cv2.blur(cv2.absdiff(raw, result), (3, 3)).max(axis=2) > _CHANGED_LEVELS
        away = np.ones_like(changed) if people is None else ~people
        for left, top, right, bottom in np.clip(boxes, 0, None).round().astype(int):
            width, height = right - left, bottom - top
            away[max(0, top - height // 2) : bottom + height // 2, max(0, left - width // 2) : right + width // 2] = (
                False
            )
            for band, (least, most) in _WIDTHS.items():
                if least <= width < most and changed[top:bottom, left:right].size:
                    self.left[band].append(_is_left(*(each[top:bottom, left:right] for each in (raw, result))))
        self._changed += int(np.count_nonzero(changed & away))
        self._away += int(np.count_nonzero(away))

    def merge(self, other: Coverage) -> None:
        self.left = {band: left + other.left[band] for band, left in self.left.items()}
        self._changed, self._away = self._changed + other._changed, self._away + other._away


def _is_left(raw: np.ndarray, result: np.ndarray) -> bool:
    """Whether half of the box is as it was, or it is all but unchanged and so has too little detail to tell."""
    kept = raw_detail_share(raw, result, np.ones(raw.shape[:2], bool))
    return bool(kept > 0.5 or np.median(cv2.absdiff(raw, result)) < 0.02 * raw.mean())
