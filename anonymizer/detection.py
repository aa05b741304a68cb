"""Finding faces of any size, up to the picture's edge."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from anonymizer.crop import Crop
from anonymizer.yunet import YuNet

SURE = 0.6  # from this score up, a detection is taken for a face and not just covered in case
_THRESHOLD = 0.3
_BORDER_PX = 16  # lets the network place a box on a face that the edge cuts
_LARGEST_FACE_PX = 300  # YuNet was trained up to this size
_SHRINK = 4
_SECOND_LOOK_PX = 128


@dataclass(frozen=True, eq=False)
class Detection:
    box: np.ndarray  # x0, y0, x1, y1
    score: float
    points: np.ndarray  # (5, 2): eyes, nose tip, mouth corners


class Detector:
    def __init__(self, network: YuNet) -> None:
        self.name = network.name
        self._network = network

    def __call__(self, image: np.ndarray) -> list[Detection]:
        """Every likely face, the surest first."""
        passes = [self._pass(image)]
        small = image
        while min(small.shape[:2]) > _LARGEST_FACE_PX:
            small = cv2.resize(small, None, fx=1 / _SHRINK, fy=1 / _SHRINK, interpolation=cv2.INTER_AREA)
            rows = self._pass(small)
            rows[:, 1:] *= _SHRINK ** len(passes)
            passes.append(rows[rows[:, 4] - rows[:, 2] > _LARGEST_FACE_PX / 2])
        rows = np.vstack(passes)
        sized = np.hstack([rows[:, 1:3], rows[:, 3:5] - rows[:, 1:3]])
        kept = np.ravel(cv2.dnn.NMSBoxes(sized.tolist(), rows[:, 0].tolist(), 0, 0.35)).astype(int)
        return [
            Detection(row[1:5], float(row[0]), row[5:].reshape(5, 2)) for row in rows[kept] if self._holds(image, row)
        ]

    def _holds(self, image: np.ndarray, row: np.ndarray) -> bool:
        """A large doubtful box would blot out much of the picture, so it must be found again at a handy size."""
        score, low, high = row[0], row[1:3], row[3:5]
        if score >= SURE or max(high - low) < _LARGEST_FACE_PX / 2:
            return True
        again = self._network(Crop((low + high) / 2, 2 * max(high - low), _SECOND_LOOK_PX).cut(image), _THRESHOLD)
        return bool((again[:, 4] - again[:, 2] > _SECOND_LOOK_PX / 4).any())

    def _pass(self, image: np.ndarray) -> np.ndarray:
        below, right = (_BORDER_PX + -side % 32 for side in image.shape[:2])
        padded = cv2.copyMakeBorder(image, _BORDER_PX, below, _BORDER_PX, right, cv2.BORDER_CONSTANT)
        rows = self._network(padded, _THRESHOLD)
        rows[:, 1:] -= _BORDER_PX
        return rows
