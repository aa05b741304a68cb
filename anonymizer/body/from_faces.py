"""Bodies estimated from their faces, for the people whom the person network has missed."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.detection.boxes import centre_of, longer_side
from veilwing.anonymizer.tracking import Face

# The right half of a standing person's outline, with room for swinging arms. It is in face heights (0.2 m) from the
# centre of the face.
_HALF_OUTLINE = np.array([(0.9, -1.0), (0.9, 0.4), (1.8, 1.0), (1.8, 8.0)])
_OUTLINE = np.vstack([_HALF_OUTLINE, _HALF_OUTLINE[::-1] * (-1, 1)])


def body_under(face: np.ndarray) -> np.ndarray:
    """A polygon around a person who stands under a face's box."""
    return centre_of(face) + longer_side(face) * _OUTLINE


def missed_bodies(faces: Sequence[Face], outlines: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A polygon around the person under each confirmed face that lies in none of the `outlines`."""
    return [
        body_under(face.box)
        for face in faces
        if face.paintable and not any(_holds(outline, centre_of(face.box)) for outline in outlines)
    ]


def _holds(polygon: np.ndarray, point: np.ndarray) -> bool:
    return cv2.pointPolygonTest(polygon.astype(np.float32), point.tolist(), False) >= 0
