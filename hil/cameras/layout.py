"""What a configured camera's pictures hold: one eye, or a side-by-side pair with its calibration."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from veilwing.core.calibration import StereoCalibration
from veilwing.core.camera import StereoCamera, zed_readout_s
from veilwing.core.errors import InputError
from veilwing.hil.cameras.calibration_files import is_camchain, read_calibration
from veilwing.hil.config import CameraConfig
from veilwing.slam_eval.backends.settings import SlamCamera


@dataclass(frozen=True)
class CameraLayout:
    """The geometry of a camera's pictures."""

    stereo: SlamCamera | None = None  # after rectification; None for a monocular camera
    calibration: StereoCalibration | None = None  # None if the pictures need no rectification

    def eyes(self, picture: np.ndarray) -> tuple[np.ndarray, ...]:
        """Splits a side-by-side picture into left and right images. A monocular picture gives one image."""
        return tuple(map(np.ascontiguousarray, np.hsplit(picture, 2 if self.stereo else 1)))


def camera_layout(camera: CameraConfig, picture: np.ndarray) -> CameraLayout:
    """Builds the layout of a configured camera, taking the image size from one of its pictures."""
    height, width = picture.shape[:2]
    if camera.stereo and width % 2:
        raise InputError(f"A picture {width} px wide cannot be a side-by-side pair.")
    if camera.calibration:
        calibration = calibration_for(camera, (width, height))
        pair = calibration.rectified
    elif camera.focal_px:
        calibration, pair = None, StereoCamera(width // 2, height, camera.focal_px, camera.baseline_m)
    else:
        return CameraLayout()
    stereo = SlamCamera.of(replace(pair, readout_s=readout_s(camera, height)), camera.rate_hz)
    return CameraLayout(stereo.at(camera.left_eye), calibration)


def readout_s(camera: CameraConfig, rows: int) -> float:
    """The readout time that SLAM corrects for: the configured one, else a ZED's with its factory file, else 0."""
    if camera.readout_ms is not None:
        return camera.readout_ms / 1000
    return zed_readout_s(rows) if camera.calibration and not is_camchain(camera.calibration) else 0.0


def calibration_for(camera: CameraConfig, size: tuple[int, int]) -> StereoCalibration:
    """Reads `camera.calibration`, which must be for side-by-side pictures of this width and height."""
    assert camera.calibration
    eye_size = size[0] // 2, size[1]
    calibration = read_calibration(camera.calibration, eye_size)
    if calibration.size != eye_size:
        width, height = calibration.size
        raise InputError(f"{camera.calibration} is for pictures of size {[2 * width, height]}, not {list(size)}.")
    return calibration
