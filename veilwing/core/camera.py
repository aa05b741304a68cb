"""Camera models."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Tuple

import numpy as np

from veilwing.core.errors import unknown_name
from veilwing.core.pose import Pose, euler_rotation

LOOKING_AHEAD = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0.0]])  # camera axes in FRD
MOUNT = np.array([0.12, 0, -0.15])  # the stereo midpoint in FRD; the body origin is at ground level when landed


def mounted_eyes(middle: np.ndarray, baseline_m: float, roll: float, pitch_down: float, yaw: float) -> list[Pose]:
    """Returns the left and right cameras' poses in the FRD body frame, from their midpoint and angles in rad."""
    rotation = euler_rotation(roll, -pitch_down, yaw) @ LOOKING_AHEAD
    return [Pose(middle + side * baseline_m / 2 * rotation[:, 0], rotation) for side in (-1, 1)]


@dataclass(frozen=True)
class StereoCamera:
    """A rectified pinhole stereo pair. The right camera is `baseline_m` along the left camera's x axis."""

    width: int
    height: int
    focal_px: float
    baseline_m: float = 0.12
    pitch: float = 0.0  # how far it looks down, in radians
    # The midpoint between the eyes, in the FRD body frame.
    mount: Tuple[float, ...] = tuple(MOUNT.tolist())  # noqa: UP006 (msgspec evaluates it on Python 3.8)
    readout_s: float = 0.0  # of a rolling shutter, from the first row to the last

    @property
    def centre(self) -> tuple[float, float]:
        """The principal point. Pixel centres lie on whole numbers, as in OpenCV."""
        return (self.width - 1) / 2, (self.height - 1) / 2

    @property
    def eyes(self) -> list[Pose]:
        """The left and right cameras' poses in the FRD body frame."""
        return mounted_eyes(np.array(self.mount), self.baseline_m, 0, self.pitch, 0)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Projects points (..., 3) in one camera's frame to pixel coordinates (..., 2)."""
        return self.focal_px * points[..., :2] / points[..., 2:] + self.centre


CAMERAS = {
    "zed-vga": StereoCamera(672, 376, 350.0),
    "zed-720": StereoCamera(1280, 720, 700.0),
    "zed-1080": StereoCamera(1920, 1080, 1400.0),
}


def zed_readout_s(rows: int) -> float:
    """A ZED's readout time. It is not published, so this is its upper bound: the mode's shortest frame period."""
    return 1 / (100 if rows <= 376 else 60 if rows <= 720 else 30)


def camera_named(name: str) -> StereoCamera:
    """Returns the preset in `CAMERAS` with that name, or raises `InputError`."""
    if name not in CAMERAS:
        raise unknown_name("camera", name, CAMERAS)
    return CAMERAS[name]
