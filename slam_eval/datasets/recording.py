"""A format-independent image sequence: rectified frames, their timestamps and ground-truth poses."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Sequence

import cv2
import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame
from veilwing.core.imu import imu_rows
from veilwing.core.pose import Pose
from veilwing.slam_eval.backends.settings import SlamCamera

_MAX_GAP_US = 200_000  # ground truth is not interpolated across a longer gap


@dataclass(frozen=True, eq=False)
class Recording:
    """A dataset sequence on disk. Images are read and rectified lazily by `frames`."""

    layout: str
    camera: SlamCamera
    times_us: Sequence[int]
    files: Sequence[Sequence[Path]]  # for each frame: the left image, then the right image or the depth map
    truth: dict[int, Pose]  # the left camera's pose by timestamp, where known
    pixel_maps: Sequence[np.ndarray] = ()  # for each eye; empty if the images are already rectified
    depth_units_a_metre: float = 1.0
    imu: np.ndarray = field(default_factory=imu_rows)

    def __post_init__(self) -> None:
        if missing := next((path for paths in self.files for path in paths if not path.is_file()), None):
            raise InputError(f"{missing} is listed in the sequence, and is not there.")

    def frames(self) -> Iterator[tuple[RawFrame, np.ndarray | None]]:
        """Yields each rectified frame with its depth map in metres, which is None unless the sensor is RGB-D."""
        for time_us, paths in zip(self.times_us, self.files):
            if self.camera.sensor == "rgbd":
                depth = self._read(paths[1], 0, cv2.IMREAD_ANYDEPTH, cv2.INTER_NEAREST) / self.depth_units_a_metre
                yield RawFrame(time_us, (self._read(paths[0], 0),)), depth
            else:
                yield RawFrame(time_us, tuple(self._read(path, eye) for eye, path in enumerate(paths))), None

    def _read(
        self, path: Path, eye: int, mode: int = cv2.IMREAD_COLOR, interpolation: int = cv2.INTER_LINEAR
    ) -> np.ndarray:
        image = picture(path, mode)
        if image.shape[1::-1] != self.camera.size:
            raise InputError(f"{path} is not {self.camera.size[0]}x{self.camera.size[1]}, as its camera is.")
        if not self.pixel_maps:
            return image
        x, y = cv2.split(self.pixel_maps[eye])
        return cv2.remap(image, x, y, interpolation)


def picture(path: Path, mode: int = cv2.IMREAD_COLOR) -> np.ndarray:
    """Reads an image with an OpenCV imread mode, or raises `InputError`."""
    image = cv2.imdecode(np.fromfile(path, np.uint8), mode) if path.is_file() and path.stat().st_size else None
    if image is None:
        raise InputError(f"{path} cannot be read as a picture.")
    return image


def median_rate_hz(times_us: Sequence[int], path: Path) -> float:
    """Returns the median frame rate in Hz. Raises `InputError`, naming `path`, unless the times increase."""
    if len(times_us) < 2 or min(np.diff(times_us)) <= 0:
        raise InputError(f"{path} must list two frames or more, in order of time.")
    return float(1e6 / np.median(np.diff(times_us)))


def poses_at(
    times_us: Sequence[int], known_us: np.ndarray, positions: np.ndarray, rotations: Rotation
) -> dict[int, Pose]:
    """Interpolates ground-truth poses at `times_us`, omitting times outside the data or inside a gap in it."""
    known_us, unique_indices = np.unique(known_us, return_index=True)
    if len(unique_indices) < 2:
        return {}
    rotation_at, poses = Slerp(known_us, rotations[unique_indices]), {}
    for time, after in zip(times_us, np.searchsorted(known_us, times_us).clip(1, len(unique_indices) - 1)):
        start, end = known_us[after - 1 : after + 1]
        if start <= time <= end <= start + _MAX_GAP_US:
            first, second = positions[unique_indices[after - 1 : after + 1]]
            poses[time] = Pose(first + (time - start) / (end - start) * (second - first), rotation_at(time).as_matrix())
    return poses
