"""The layout of EuRoC MAV (Burri et al., 2016): mav0/cam0, mav0/cam1 and the estimated ground truth."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml

from veilwing.core.calibration import Intrinsics
from veilwing.core.errors import InputError
from veilwing.core.imu import imu_rows
from veilwing.core.pose import Pose
from veilwing.slam_eval.backends.settings import SlamCamera
from veilwing.slam_eval.datasets.recording import Recording, median_rate_hz, poses_at
from veilwing.slam_eval.datasets.tables import numbers, read_rows, read_text, rotations_of


@dataclass(frozen=True, eq=False)
class _Camera:
    mount: Pose  # camera to body (T_BS)
    lens: Intrinsics
    size: tuple[int, int]
    files: dict[int, Path]  # by time in microseconds


def read_euroc(folder: Path, sensor: str) -> Recording:
    """Reads a EuRoC sequence from its mav0 folder as "mono" or "stereo", with rectification maps."""
    eyes = [_read_camera(folder / f"cam{number}") for number in range(2 if sensor == "stereo" else 1)]
    left, baseline = eyes[0], SlamCamera.baseline_m
    pinhole = left.lens.undistorted(left.size)
    rotations: list[np.ndarray] = [np.eye(3)]
    if sensor == "stereo":
        right, left_to_right = eyes[1], eyes[1].mount.inverse() @ left.mount
        lenses = left.lens.matrix, np.array(left.lens.distortion), right.lens.matrix, np.array(right.lens.distortion)
        *rotations, projection = cv2.stereoRectify(
            *lenses, left.size, left_to_right.rotation, left_to_right.position[:, None], alpha=0
        )[:3]
        pinhole, baseline = Intrinsics.from_matrix(projection), float(np.linalg.norm(left_to_right.position))
    maps = [eye.lens.pixel_map(rotation, pinhole, left.size) for eye, rotation in zip(eyes, rotations)]
    times = [time for time in left.files if time in eyes[-1].files]
    rate = median_rate_hz(times, folder / "cam0/data.csv")
    rectified = left.mount @ Pose(np.zeros(3), rotations[0].T)
    camera = SlamCamera(sensor, left.size, pinhole, rate, baseline).at(rectified)  # EuRoC's body frame is the IMU's
    truth, path = {}, folder / "state_groundtruth_estimate0/data.csv"
    if path.exists():
        rows = numbers(read_rows(path, 8), path)
        bodies = poses_at(times, rows[:, 0] / 1000, rows[:, 1:4], rotations_of(rows[:, [5, 6, 7, 4]], path))
        truth = {time: body @ rectified for time, body in bodies.items()}
    files = [[eye.files[time] for eye in eyes] for time in times]
    return Recording("EuRoC", camera, times, files, truth, maps, imu=_read_imu(folder / "imu0/data.csv"))


def _read_imu(path: Path) -> np.ndarray:
    """The file has the time in ns, then the rates, then the specific force."""
    rows = imu_rows(numbers(read_rows(path, 7), path) if path.exists() else ())
    return np.column_stack([(rows[:, 0] / 1000).round(), rows[:, 4:], rows[:, 1:4]])


def _read_camera(folder: Path) -> _Camera:
    path = folder / "sensor.yaml"
    try:
        calibration = yaml.safe_load(read_text(path).replace("%YAML:1.0", ""))  # OpenCV's header is not valid YAML
        mount, (fx, fy, cx, cy) = np.array(calibration["T_BS"]["data"], float).reshape(4, 4), calibration["intrinsics"]
        distortion = tuple(map(float, calibration["distortion_coefficients"]))
        lens = Intrinsics(float(fx), float(fy), float(cx), float(cy), distortion)
        width, height = calibration["resolution"]
        model = calibration["distortion_model"]
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a EuRoC camera file ({type(error).__name__}: {error}).") from error
    if model not in ("radial-tangential", "radtan"):
        raise InputError(f"{path} has the distortion model {model}, and only radial-tangential is read.")
    stamps, names = zip(*read_rows(folder / "data.csv", 2))
    times = (numbers(stamps, folder / "data.csv") / 1000).round().astype(np.int64).tolist()
    files = {time: folder / "data" / name for time, name in zip(times, names)}
    return _Camera(Pose(mount[:3, 3], mount[:3, :3]), lens, (width, height), files)
