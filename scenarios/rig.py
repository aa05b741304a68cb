"""Where a scenario runs: a source of frames, a MAVLink endpoint, a clock, and ground truth for the scorer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from anonymizer.privacy.recognisers import FacePicture
from veilwing_core.camera import StereoCamera
from veilwing_core.frames import RawFrame
from veilwing_core.pose import Pose
from veilwing_core.px4 import Link


@dataclass(frozen=True, eq=False)
class Sighting:
    """The visible part of one face, from brow to chin, in one image."""

    person: int  # their place in the gallery
    box: tuple[int, int, int, int]  # x0, y0, and one past x1, y1
    mask: np.ndarray  # of the box's size
    points: np.ndarray  # (5, 2): eyes, nose tip, mouth corners
    yaw_deg: float  # between the face's direction and the line to the camera

    @property
    def width(self) -> int:
        return self.box[2] - self.box[0]


@dataclass(frozen=True, eq=False)
class Truth:
    """For the scorer alone."""

    body: Pose
    left_eye: Pose
    sightings: Sequence[Sequence[Sighting]]  # for each eye
    people: np.ndarray  # (n, 2): where each stands


class Rig(Protocol):
    camera: StereoCamera
    link: Link
    description: dict[str, str]  # what really runs, for the report

    @property
    def time_us(self) -> int: ...

    def step(self) -> None:
        """Moves the clock on by a few milliseconds."""

    def capture(self) -> tuple[RawFrame, Truth]: ...

    def gallery(self) -> list[FacePicture]:
        """A clear picture of everyone who could be in the scene."""

    def close(self) -> None: ...
