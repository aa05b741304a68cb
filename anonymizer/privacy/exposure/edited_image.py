"""An anonymizer's output, with the pixels that it edited. Only those can hold a face from elsewhere."""

from __future__ import annotations

from functools import cached_property

import cv2
import numpy as np

from veilwing.anonymizer.imaging.raster import differing
from veilwing.anonymizer.privacy.exposure.sift import Features, sift_features

_CELL_PX = 8  # edits are grouped into regions on this grid
_MIN_REGION_PX = 120  # too few edited pixels to hold a face
_CONTEXT_PX = 4
_WIDESPREAD_SHARE = 0.25  # of the image; from here on, it pays to look for the edits that can matter
_NEW_SHARE, _FAINTEST_DETAIL = 0.2, 0.003  # of a cell's detail energy, and of the image's range of grey


class EditedImage:
    """A BGR output image, compared lazily with its raw input.

    Keypoints cost the most, so they are detected in the edited regions alone.
    """

    def __init__(self, raw: np.ndarray, anonymized: np.ndarray) -> None:
        self._raw, self._anonymized = raw, anonymized

    @cached_property
    def grey(self) -> np.ndarray:
        """The anonymized image in greyscale."""
        return cv2.cvtColor(self._anonymized, cv2.COLOR_BGR2GRAY)

    @cached_property
    def edited(self) -> np.ndarray:
        """uint8: 255 where the output differs from the raw image. Pixels that are equal by chance are filled in."""
        differences = differing(self._raw, self._anonymized)
        edited = cv2.threshold(differences, 0, 255, cv2.THRESH_BINARY)[1]
        return cv2.morphologyEx(edited, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))

    @cached_property
    def features(self) -> Features:
        """The keypoints on edited pixels."""
        return Features.joined([self._features_in(area) for area in self._textured_regions()])

    def _features_in(self, area: tuple[slice, slice]) -> Features:
        return sift_features(self.grey[area], self.edited[area]).shifted(area[1].start, area[0].start)

    def _textured_regions(self) -> list[tuple[slice, slice]]:
        cells = np.ascontiguousarray(self.edited[_CELL_PX // 2 :: _CELL_PX, _CELL_PX // 2 :: _CELL_PX])
        if cv2.countNonZero(cells) > _WIDESPREAD_SHARE * cells.size:
            cells &= self._cells_with_new_detail(cells.shape)
        areas = _areas_around(cells)
        if sum(self.grey[area].size for area in areas) > self.grey.size:  # they overlap
            areas = [(slice(0, None), slice(0, None))]
        return [area for area in areas if self._may_hold_a_face(area)]

    def _cells_with_new_detail(self, shape: tuple[int, ...]) -> np.ndarray:
        """255 near detail that the raw image does not have at that place. A tint, a blur or compression adds none."""
        greys = [cv2.cvtColor(self._raw, cv2.COLOR_BGR2GRAY).astype(np.float32), self.grey.astype(np.float32)]
        raw, seen = (cv2.GaussianBlur(each, (5, 5), 1) - cv2.GaussianBlur(each, (11, 11), 2.2) for each in greys)
        both, raws, seens = (
            cv2.resize(each, shape[::-1], interpolation=cv2.INTER_AREA) for each in (raw * seen, raw**2, seen**2)
        )
        unexplained = seens - both**2 / (raws + 1e-6)
        is_new = (unexplained > _NEW_SHARE * seens) & (unexplained > (_FAINTEST_DETAIL * np.ptp(greys[1])) ** 2)
        return cv2.dilate(255 * is_new.astype(np.uint8), np.ones((3, 3), np.uint8))

    def _may_hold_a_face(self, area: tuple[slice, slice]) -> bool:
        darkest, brightest = cv2.minMaxLoc(self.grey[area], self.edited[area])[:2]
        return darkest < brightest and cv2.countNonZero(self.edited[area]) >= _MIN_REGION_PX


def _areas_around(cells: np.ndarray) -> list[tuple[slice, slice]]:
    """The image area around each connected group of cells."""
    outlines = cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [
        (
            slice(max(y - _CONTEXT_PX, 0), y + height + _CONTEXT_PX),
            slice(max(x - _CONTEXT_PX, 0), x + width + _CONTEXT_PX),
        )
        for x, y, width, height in ([_CELL_PX * each for each in cv2.boundingRect(outline)] for outline in outlines)
    ]
