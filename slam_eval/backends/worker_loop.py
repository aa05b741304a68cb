"""A Python worker's side of the protocol."""

from __future__ import annotations

import socket
from typing import Callable, Sequence

import numpy as np

from veilwing.core.imu import IMU_COLUMNS, imu_rows
from veilwing.slam_eval.backends.protocol import IMU_COUNT, READY, READY_FOR_IMU, REPLY, REQUEST, TRACKING

_GREY, _METRES, _DOUBLE = np.dtype("u1"), np.dtype("<f4"), np.dtype("<f8")
_PIXEL_TYPES: dict[str, list[np.dtype]] = {"mono": [_GREY], "stereo": [_GREY, _GREY], "rgbd": [_GREY, _METRES]}


def answer_requests(
    sensor: str,
    track: Callable[[int, Sequence[np.ndarray], np.ndarray], np.ndarray | None],
    takes_imu: bool = False,
    flags: Callable[[], int] = int,
) -> None:
    """Answers on standard input's socket until it closes. `track` is as a plug-in's, and `flags` adds to the status."""
    channel = socket.socket(fileno=0)
    incoming = channel.makefile("rb")

    def read(kind: np.dtype, rows: int, columns: int) -> np.ndarray:
        return np.frombuffer(bytearray(incoming.read(kind.itemsize * rows * columns)), kind).reshape(rows, columns)

    channel.sendall(READY_FOR_IMU if takes_imu else READY)
    while header := incoming.read(REQUEST.size):
        time_us, width, height = REQUEST.unpack(header)
        images = [read(kind, height, width) for kind in _PIXEL_TYPES[sensor]]
        imu = (
            read(_DOUBLE, IMU_COUNT.unpack(incoming.read(IMU_COUNT.size))[0], IMU_COLUMNS) if takes_imu else imu_rows()
        )
        pose = track(time_us, images, imu)
        status, numbers = (0, np.zeros(12)) if pose is None else (TRACKING, np.ravel(pose[:3]))
        channel.sendall(REPLY.pack(status | flags(), *numbers))
