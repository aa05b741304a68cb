"""The scenery that a camera saw earlier, where people now hide it."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.body.person import Person
from veilwing.anonymizer.detection.boxes import box_corners, grown_box, longer_side
from veilwing.anonymizer.imaging.raster import polygons_mask

_TRACKING_PX = 336  # the width at which the camera's motion is estimated
_FEWEST_POINTS, _MOST_POINTS = 20, 150
_STILL_PX = 0.4  # a camera that moves less is taken to stand still, so that the memory does not blur
_GUARD = 0.12  # around a person's box, in its longer side: what the mask missed there must not be remembered
_MOST_DRIFT_PX = 6.0  # one homography cannot follow a scene with depth, and its error adds up
_UNKNOWN = 255
_AGEING = 2  # added each frame, so that nothing is shown for over 127 frames, such as someone who was once missed
_DRIFT_STEPS = 254 / _MOST_DRIFT_PX


class BackgroundMemory:
    """A mosaic of one eye's earlier frames, kept aligned with the latest by homographies.

    It is given only images in which the people are already filled, so it holds no pixel that was ever hidden.
    """

    def __init__(self) -> None:
        self._image: np.ndarray | None = None
        self._drift: np.ndarray = np.zeros(0)  # each pixel's estimated misalignment, in _DRIFT_STEPS a pixel
        self._grey: np.ndarray = np.zeros(0)  # the last image, and
        self._clear: np.ndarray = np.zeros(0)  # where it shows scenery

    def update(self, covered: np.ndarray, people: Sequence[Person]) -> tuple[np.ndarray, np.ndarray]:
        """Takes the next image. Returns the scenery as last seen, and a mask of where that is known."""
        zoom = min(_TRACKING_PX / covered.shape[1], 1)
        grey = cv2.resize(
            cv2.cvtColor(covered, cv2.COLOR_BGR2GRAY), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA
        )
        clear = 1 - polygons_mask([_guard(person) for person in people], covered.shape)
        if self._image is None or self._image.shape != covered.shape or not self._align(grey, zoom):
            self._image, self._drift = covered.copy(), np.full(clear.shape, _UNKNOWN, np.uint8)
        # Someone who has just been found may have stood there all along, and so be in the memory.
        self._drift[polygons_mask([_guard(person) for person in people if person.is_new], clear.shape) > 0] = _UNKNOWN
        cv2.copyTo(covered, clear, self._image)
        self._drift *= 1 - clear
        self._grey, self._clear = grey, cv2.resize(clear, grey.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return self._image, (self._drift < _UNKNOWN).view(np.uint8)

    def _align(self, grey: np.ndarray, zoom: float) -> bool:
        """Warps the memory onto the new image. Returns False if the camera's motion cannot be told."""
        assert self._image is not None
        corners = cv2.goodFeaturesToTrack(self._grey, _MOST_POINTS, 0.01, 8, mask=self._clear)
        if corners is None or len(corners) < _FEWEST_POINTS:
            return False
        moved, is_found, _ = cv2.calcOpticalFlowPyrLK(self._grey, grey, corners, corners.copy(), winSize=(13, 13))
        before, after = (np.asarray(each[is_found[:, 0] > 0] / zoom, np.float32) for each in (corners, moved))
        if len(before) < _FEWEST_POINTS:
            return False
        if np.quantile(np.linalg.norm(after - before, axis=2), 0.75) < _STILL_PX:
            self._drift = cv2.convertScaleAbs(self._drift, beta=_AGEING)
            return True
        homography = cv2.findHomography(before, after, cv2.RANSAC, 1.5 / zoom)[0]
        if homography is None:
            return False
        error_px = np.quantile(np.linalg.norm(cv2.perspectiveTransform(before, homography) - after, axis=2), 0.75)
        size = self._drift.shape[::-1]
        self._image = cv2.warpPerspective(self._image, homography, size, borderMode=cv2.BORDER_REPLICATE)
        drift = cv2.warpPerspective(self._drift, homography, size, flags=cv2.INTER_NEAREST, borderValue=[_UNKNOWN])
        self._drift = cv2.convertScaleAbs(drift, beta=max(_DRIFT_STEPS * error_px * zoom, _AGEING))
        return True


def _guard(person: Person) -> np.ndarray:
    return box_corners(grown_box(person.box, _GUARD * longer_side(person.box) + 4))
