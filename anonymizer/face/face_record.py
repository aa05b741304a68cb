"""The privacy bottleneck: the only data that may pass from inside a replaced region to the synthesizer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.face.skin_tone import Tone


class HeadOutline(NamedTuple):
    """Two polygons, in the picture's pixels."""

    head: np.ndarray  # all that is filled in
    neck: np.ndarray  # which the new neck must meet


@dataclass(frozen=True, eq=False)
class FaceRecord:
    """The attributes extracted from one real face. It holds no pixels."""

    landmarks: np.ndarray  # in the picture's pixels
    pose: HeadPose  # which follows from them
    tone: Tone
    emotion: int  # a hard label: an EmotionLabel, or the `proxy` method's cluster
    eyes_closed: bool = False
    head_outline: HeadOutline | None = None  # where the region is the whole head
    labels: np.ndarray | None = None  # of the head's crop, for the paper's own networks
