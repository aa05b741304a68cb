"""The layout of KITTI odometry (Geiger et al., 2012): sequences/NN, with its poses in poses/NN.txt."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from veilwing.core.calibration import Intrinsics
from veilwing.core.errors import InputError
from veilwing.core.pose import Pose
from veilwing.slam_eval.backends.settings import SlamCamera
from veilwing.slam_eval.datasets.recording import Recording, median_rate_hz, picture
from veilwing.slam_eval.datasets.tables import numbers, read_rows


def read_kitti(folder: Path, sensor: str) -> Recording:
    """Reads a KITTI odometry sequence as "mono" or "stereo", from the colour cameras if they are present."""
    colour_folder = "image_3" if sensor == "stereo" else "image_2"
    first = 2 if (folder / colour_folder).is_dir() else 0  # faces are easier to find in colour
    eyes = range(first, first + (2 if sensor == "stereo" else 1))
    calibration = {name: numbers(values, folder / "calib.txt") for name, *values in read_rows(folder / "calib.txt", 13)}
    if any(f"P{eye}:" not in calibration for eye in eyes):
        raise InputError(f"{folder / 'calib.txt'} needs a line for each of {', '.join(f'P{eye}' for eye in eyes)}.")
    projections = [calibration[f"P{eye}:"].reshape(3, 4) for eye in eyes]
    positions = [-np.linalg.solve(each[:, :3], each[:, 3]) for each in projections]  # in camera 0's frame
    seconds = numbers(read_rows(folder / "times.txt", 1), folder / "times.txt")[:, 0]
    times = (1e6 * seconds).round().astype(np.int64).tolist()
    files = [[folder / f"image_{eye}" / f"{number:06d}.png" for eye in eyes] for number in range(len(times))]
    height, width = picture(files[0][0]).shape[:2]
    baseline = float(positions[-1][0] - positions[0][0]) or SlamCamera.baseline_m
    camera = SlamCamera(
        sensor,
        (width, height),
        Intrinsics.from_matrix(projections[0]),
        median_rate_hz(times, folder / "times.txt"),
        baseline,
    )
    truth, resolved = {}, folder.resolve()
    for path in filter(Path.exists, (resolved.parent.parent / "poses" / f"{resolved.name}.txt", folder / "poses.txt")):
        poses = numbers(read_rows(path, 12), path).reshape(-1, 3, 4)
        if len(poses) < len(times):
            raise InputError(f"{path} has {len(poses)} poses for {len(times)} frames.")
        truth = {
            time: Pose(each[:, 3], each[:, :3]) @ Pose(positions[0], np.eye(3)) for time, each in zip(times, poses)
        }
    return Recording("KITTI", camera, times, files, truth)
