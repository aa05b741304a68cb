"""A person recogniser that ignores colour: the height of the head above the ground, and the body's widths."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from veilwing.anonymizer.body.person import PeopleFound
from veilwing.anonymizer.body.person_detector import PersonDetector
from veilwing.anonymizer.detection.boxes import centre_of
from veilwing.anonymizer.privacy.bodies.picture import BILLBOARD_HEIGHTS_M, BILLBOARD_WIDTH_M, UPRIGHT_SIZE, BodyPicture

_HEIGHTS_M, _HEIGHT_SIGMA_M = np.arange(0.6, 2.1, 0.02), 0.03
_LEVELS = np.array([0.85, 0.75, 0.55, 0.4])  # shoulders, chest, hips and thighs, as shares of the head's height
_WIDTHS_M, _WIDTH_SIGMA_M, _WIDTH_WEIGHT = np.arange(0.1, 0.9, 0.04), 0.05, 0.2
_MOST_OFF_AXIS_M = 0.25  # a head that is further from the person's place is a neighbour's


class SilhouetteRecogniser:
    """Measures whoever a picture shows, in metres, with the person network. It needs the picture's billboard."""

    name = "silhouette and height"

    def __init__(self, detector: PersonDetector) -> None:
        self._detector, self.version = detector, detector.name

    def __call__(self, pictures: Sequence[BodyPicture]) -> np.ndarray:
        """Returns a descriptor for each picture, as rows. It is zero where no head is found."""
        rows = np.zeros((len(pictures), len(_HEIGHTS_M) + len(_LEVELS) * len(_WIDTHS_M)))
        for row, picture in zip(rows, pictures):
            if picture.billboard is not None:
                found = self._detector(picture.upright())
                if (height_m := _head_height_m(found)) is not None:
                    widths = _WIDTH_WEIGHT * _soft_bins(_widths_m(found, height_m), _WIDTHS_M, _WIDTH_SIGMA_M)
                    row[:] = np.append(_soft_bins(np.array([height_m]), _HEIGHTS_M, _HEIGHT_SIGMA_M), widths)
        return rows

    def head_height_m(self, upright_images: Sequence[np.ndarray]) -> float:
        """The median over those images of a billboard in which a head is found, or else NaN."""
        heights_m = [height_m for image in upright_images if (height_m := _head_height_m(self._detector(image)))]
        return float(np.median(heights_m)) if heights_m else np.nan


def _head_height_m(found: PeopleFound) -> float | None:
    """That of the head's centre, which unlike its top looks the same from above."""
    centres = [centre_of(head.box) / UPRIGHT_SIZE for head in found.heads]
    own = [down for across, down in centres if abs(across - 0.5) * BILLBOARD_WIDTH_M < _MOST_OFF_AXIS_M]
    return float(np.interp(min(own), (0, 1), BILLBOARD_HEIGHTS_M)) if own else None  # any lower one is behind them


def _widths_m(found: PeopleFound, head_height_m: float) -> np.ndarray:
    widths_m = BILLBOARD_WIDTH_M * found.mask.mean(axis=1) / 255
    heights_m = np.interp((np.arange(len(widths_m)) + 0.5) / len(widths_m), (0, 1), BILLBOARD_HEIGHTS_M)
    return np.interp(_LEVELS * head_height_m, heights_m[::-1], widths_m[::-1])


def _soft_bins(values: np.ndarray, centres: np.ndarray, sigma: float) -> np.ndarray:
    """A unit vector for each value, such that the dot product of two falls off with their difference."""
    weights = np.exp(-0.5 * np.square((values[:, None] - centres) / sigma))
    return np.asarray(weights / np.linalg.norm(weights, axis=1, keepdims=True).clip(1e-9))
