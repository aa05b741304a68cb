"""Where the bodies of tracked people are, estimated from their faces."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from veilwing.anonymizer.detection.boxes import longer_side
from veilwing.anonymizer.tracking import Face

# The right half of a standing person's outline, with room for swinging arms. It is in face heights (0.2 m) from the
# centre of the face.
_HALF_OUTLINE = np.array([(0.9, -1.0), (0.9, 0.4), (1.8, 1.0), (1.8, 8.0)])
_OUTLINE = np.vstack([_HALF_OUTLINE, _HALF_OUTLINE[::-1] * (-1, 1)])


def body_regions(faces: Sequence[Face]) -> list[np.ndarray]:
    """A polygon in pixels around the person under each sure face. A doubtful face is often part of the scenery."""
    return [(face.box[:2] + face.box[2:]) / 2 + longer_side(face.box) * _OUTLINE for face in faces if face.paintable]
