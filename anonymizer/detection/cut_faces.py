"""Finding faces that the picture's edge cuts.

With less than half of a face in view, the network still places a box on it, but with a score as low as clutter's.
Mirroring the picture at its edge completes the face well enough to tell the two apart.
"""

from __future__ import annotations

import cv2
import numpy as np

from veilwing.anonymizer.detection.boxes import Network, longer_side, overlaps
from veilwing.anonymizer.imaging.crop import Crop

_CROP_PX, _CONTEXT = 96, 2  # a crop's size, and how many box sides it spans
_MIDDLE = _CROP_PX * np.array([0.3, 0.25, 0.7, 0.75])
_LEAST_OVERLAP = 0.2
_LEAST_SCORE = 0.03


def is_cut(rows: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Whether the box of each of the network's rows reaches beyond the image."""
    return np.asarray((rows[:, 1:3] < 0).any(axis=1) | (rows[:, 3:5] > image.shape[1::-1]).any(axis=1))


def mirrored_score(network: Network, image: np.ndarray, box: np.ndarray) -> float:
    """The score of a face at this box, with the image mirrored at its edges."""
    matrix = Crop((box[:2] + box[2:]) / 2, _CONTEXT * longer_side(box), _CROP_PX).matrix
    rows = network(cv2.warpAffine(image, matrix, (_CROP_PX, _CROP_PX), borderMode=cv2.BORDER_REFLECT_101), _LEAST_SCORE)
    return float(rows[overlaps(_MIDDLE, rows[:, 1:5]) > _LEAST_OVERLAP, 0].max(initial=0))
