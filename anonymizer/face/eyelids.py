"""Telling whether a face's eyes are closed, and closing those of a generated face."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.face.landmarks import EYES
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.models.runtime import open_network

SIZE = 24
_CROP_EYE_DISTANCES = 0.8
_LEAST_EYE_DISTANCE_PX = 16
_CLOSED_FROM, _OPEN_BELOW = 0.5, -1.5  # logits. Between them the eyes stay as they were, or they would flutter.
# In eye widths: the height of the lid's skin, and how far the open eye's lashes reach into it.
_LID, _LASHES, _LASH_LINE = 0.34, 0.13, 0.06


def eye_crops(landmarks: np.ndarray) -> list[Crop]:
    """The upright crops around both eyes."""
    left, right = (landmarks[eye, :2].mean(axis=0) for eye in EYES)
    side, roll = _CROP_EYE_DISTANCES * float(np.linalg.norm(right - left)), float(np.arctan2(*(right - left)[::-1]))
    return [Crop(centre, side, SIZE, roll) for centre in (left, right)]


def eye_input(patch: np.ndarray) -> np.ndarray:
    """Standardises a BGR crop as (1, SIZE, SIZE) grey."""
    grey = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY).astype(np.float32)
    return ((grey - grey.mean()) / (grey.std() + 4))[None]


class EyelidNet:
    """The classifier of closed eyes."""

    def __init__(self, path: Path) -> None:
        self._session = open_network(path)

    def logits(self, image: np.ndarray, landmarks: np.ndarray) -> list[float]:
        """Each eye's logit of being closed."""
        patches = (eye_input(crop.cut(image))[None] for crop in eye_crops(landmarks))
        return [self._session.run(None, {"input": patch})[0].item() for patch in patches]

    def are_closed(self, image: np.ndarray, landmarks: np.ndarray, were_closed: bool = False) -> bool:
        """Whether both eyes are plainly closed. Those of a small face count as open."""
        is_large = eye_crops(landmarks)[0].side >= _CROP_EYE_DISTANCES * _LEAST_EYE_DISTANCE_PX
        return is_large and min(self.logits(image, landmarks)) > (_OPEN_BELOW if were_closed else _CLOSED_FROM)


def with_closed_eyes(image: np.ndarray, landmarks: np.ndarray, drop: float = 0.9, lashes: float = 0.6) -> np.ndarray:
    """Returns a copy of an upright face in which each upper lid is stretched down over its eye.

    `drop` is the share of the eye's height at which the lids meet, and `lashes` the darkness of their line.
    """
    result = image.copy()
    for eye in EYES:
        points = landmarks[eye, :2]
        upper, lower = points[:5], points[[4, 5, 6, 7, 0]]
        width = float(np.ptp(points[:, 0]))
        x0, y0 = (points.min(axis=0) - 0.7 * width).clip(0).astype(int)
        area = result[y0 : int(points[:, 1].max() + 0.5 * width), x0 : int(points[:, 0].max() + 0.5 * width)]
        if width < 2 or not area.size:
            continue
        y, x = np.mgrid[y0 : y0 + area.shape[0], x0 : x0 + area.shape[1]]
        across = (x[0] - points[:, 0].mean()) / width
        top, bottom = (_lid_curve(lid, x[0]) for lid in (upper, lower))
        within = ((0.66 - np.abs(across)) / 0.2).clip(0, 1)  # fades out past the eye's corners
        start, line = top - _LID * width, top + drop * np.maximum(bottom - top, 0)
        end = line + (1 - drop) * (bottom - top).clip(0) + 0.1 * width
        # Above the line it shows the upper lid's skin, and below it the lower lid's.
        above = start + (y - start) * (_LID - _LASHES) * width / (line - start)
        source = np.where((y > start) & (y <= line), above, np.where((y > line) & (y < end), end, y))
        columns, rows = np.array([x - x0, source - y0], np.float32)
        closed = cv2.remap(area, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        # A closed lid bulges out of the brow's shadow, and is nearly as light as the cheek.
        bulge = 0.6 * np.exp(-(((y - (top + line) / 2) / (0.17 * width)) ** 2) - (across / 0.4) ** 2)[..., None]
        cheek = np.average(area[-1], axis=0, weights=within + 1e-6)
        lash_line = lashes * np.exp(-(((y - line) / max(_LASH_LINE * width, 0.6)) ** 2) - (across / 0.56) ** 4)
        closed = (closed + bulge * (cheek - closed)) * (1 - lash_line[..., None])
        area[:] = (area + within[:, None] * (closed - area)).clip(0, 255)
    return result


def _lid_curve(points: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A lid's row in each column, from a parabola through its landmarks. It is level past the eye's corners."""
    middle = points[:, 0].mean()
    inside = columns.clip(points[:, 0].min(), points[:, 0].max())
    return np.polyval(np.polyfit(points[:, 0] - middle, points[:, 1], 2), inside - middle)
