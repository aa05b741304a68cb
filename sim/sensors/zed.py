"""The calibration and image sensor of a typical Stereolabs ZED, the twin's default camera."""

from __future__ import annotations

from veilwing.core.calibration import Intrinsics, StereoCalibration
from veilwing.core.camera import StereoCamera, zed_readout_s
from veilwing.sim.sensors.image_sensor import Sensor

# Of the size found in ZEDs' factory files. The principal points are off centre by these shares of the focal length.
_DISTORTIONS = (-0.174, 0.027, 0.0003, -0.0005), (-0.176, 0.028, -0.0002, 0.0002)
_OFF_CENTRE = (0.012, 0.003), (-0.008, -0.002)
_MISALIGNMENT = (0.003, 0.006, -0.001)  # a rotation vector, in rad
_VIGNETTING = 0.25  # assumed


def typical_calibration(camera: StereoCamera) -> StereoCalibration:
    """An unrectified ZED that rectifies to `camera`, which is one of the presets."""
    focal, (cx, cy) = camera.focal_px, camera.centre
    left, right = (
        Intrinsics(focal, focal, cx + focal * dx, cy + focal * dy, distortion)
        for (dx, dy), distortion in zip(_OFF_CENTRE, _DISTORTIONS)
    )
    return StereoCalibration((camera.width, camera.height), left, right, _MISALIGNMENT, (-camera.baseline_m, 0, 0))


def zed_sensor(rows: int, rate_hz: float) -> Sensor:
    """The sensor in a mode with this many rows. The longest exposures are those of Stereolabs' API reference."""
    longest_s = 0.01997 if rate_hz <= 30 else 0.01084 if rate_hz <= 60 else 0.0101
    return Sensor(longest_exposure_s=longest_s, readout_s=zed_readout_s(rows), vignetting=_VIGNETTING)
