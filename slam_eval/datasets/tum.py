"""The layout of TUM RGB-D (Sturm et al., 2012): rgb.txt, depth.txt and groundtruth.txt."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence

import numpy as np

from veilwing.core.calibration import Intrinsics
from veilwing.core.errors import InputError
from veilwing.slam_eval.backends.settings import SlamCamera
from veilwing.slam_eval.datasets.recording import Recording, median_rate_hz, picture, poses_at
from veilwing.slam_eval.datasets.tables import numbers, read_rows, read_text, rotations_of

# The set's published calibrations: fx, fy, cx, cy, k1, k2, p1, p2, k3.
_FREIBURG = {
    "1": (517.3, 516.5, 318.6, 255.3, 0.2624, -0.9531, -0.0054, 0.0026, 1.1633),
    "2": (520.9, 521.0, 325.1, 249.7, 0.2312, -0.7849, -0.0033, -0.0001, 0.9172),
    "3": (535.4, 539.2, 320.1, 247.6),
}
_DEPTH_UNITS_PER_METRE = 5000
_MAX_PAIRING_GAP_US = 20_000


def read_tum(folder: Path, sensor: str, lens: Sequence[float] | None) -> Recording:
    """Reads a TUM RGB-D sequence as "mono" or "rgbd". Without `lens`, the published Freiburg calibration is used."""
    if lens and not (len(lens) in (4, 8, 9) and np.isfinite(lens).all() and min(lens[:4]) > 0):
        raise InputError("A lens is FX,FY,CX,CY in pixels, then K1,K2,P1,P2 and K3 if it distorts.")
    times, files = _read_file_list(folder / "rgb.txt")
    frames = [[file] for file in files]
    if sensor == "rgbd":
        depth_times, depths = _read_file_list(folder / "depth.txt")
        nearest = [int(np.abs(depth_times - time).argmin()) for time in times]
        paired = np.flatnonzero(np.abs(depth_times[nearest] - times) <= _MAX_PAIRING_GAP_US)
        if len(paired) < 2:
            raise InputError(f"{folder / 'depth.txt'} has no depth pictures taken with those of rgb.txt.")
        times, frames = times[paired], [[files[index], depths[nearest[index]]] for index in paired]
    fx, fy, cx, cy, *distortion = lens or _known_lens(folder)
    height, width = picture(files[0]).shape[:2]
    size, distorted = (width, height), Intrinsics(fx, fy, cx, cy, (*distortion, *[0] * (5 - len(distortion))))
    camera = SlamCamera(sensor, size, distorted.undistorted(size), median_rate_hz(times.tolist(), folder / "rgb.txt"))
    truth, path = {}, folder / "groundtruth.txt"
    if path.exists():
        rows = numbers(read_rows(path, 8), path)
        truth = poses_at(times.tolist(), (1e6 * rows[:, 0]).round(), rows[:, 1:4], rotations_of(rows[:, 4:], path))
    maps = [distorted.pixel_map(np.eye(3), camera.intrinsics, size)] if any(distortion) else []
    return Recording("TUM RGB-D", camera, times.tolist(), frames, truth, maps, _DEPTH_UNITS_PER_METRE)


def _read_file_list(path: Path) -> tuple[np.ndarray, list[Path]]:
    seconds, names = zip(*read_rows(path, 2))
    return (1e6 * numbers(seconds, path)).round().astype(np.int64), [path.parent / name for name in names]


def _known_lens(folder: Path) -> Sequence[float]:
    """Returns the calibration of the Freiburg camera named in rgb.txt's header or in the folder's name."""
    named = re.search(
        r"(?:freiburg|(?<![a-z])fr)([123])", f"{read_text(folder / 'rgb.txt')[:300]} {folder.resolve().name}"
    )
    if not named:
        raise InputError(f"{folder} is not from a Freiburg camera. Give its lens: --lens FX,FY,CX,CY[,K1,K2,P1,P2,K3]")
    return _FREIBURG[named[1]]
