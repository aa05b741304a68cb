"""The client of a SLAM worker process, which sends it frames and survives its crashing or hanging."""

from __future__ import annotations

import mmap
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Sequence

import cv2
import numpy as np

from veilwing.core.errors import RigError
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.core.imu import ImuBuffer
from veilwing.core.pose import Pose
from veilwing.slam_eval.backends.masking import without_keypoints
from veilwing.slam_eval.backends.protocol import (
    IMU_COUNT,
    LOOP_CLOSING_DEAD,
    PLUGIN_FAILED,
    READY,
    READY_FOR_IMU,
    REPLY,
    REQUEST,
    TRACKING,
)
from veilwing.slam_eval.backends.rolling_shutter import RollingShutterCorrector

_START_TIMEOUT_S = 300  # the full ORBvoc.txt is 145 MB of text


def resident_mb(pid: int) -> float:
    """Returns a process's resident set size in MiB."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20


class SlamWorker:
    """A running SLAM process that speaks `veilwing.slam_eval.backends.protocol`."""

    def __init__(self, command: Sequence[str], log: Path, frame_timeout_s: float = 20, readout_s: float = 0.0) -> None:
        """Starts the process in the log's folder. Raises RigError if that fails; later failures only set `failure`."""
        self.failure: str | None = None
        self.imu = ImuBuffer()  # a worker that asks for them gets the samples up to each frame
        self._log = log
        self._frames, self._to_global_shutter = 0, RollingShutterCorrector(readout_s)
        self._loop_closing_died_after: int | None = None  # frames
        self._channel, child_end = socket.socketpair()
        child_end.setblocking(True)  # whatever default timeout this process has been given, as by rospy
        with child_end, log.open("wb") as output:
            environment = {"OPENCV_FOR_THREADS_NUM": "1", **os.environ}  # ORB-SLAM has threads enough of its own
            self._process = subprocess.Popen(
                command, stdin=child_end.fileno(), stdout=output, stderr=output, cwd=log.parent, env=environment
            )
        self._incoming = self._channel.makefile("rb")
        self._channel.settimeout(_START_TIMEOUT_S)
        self._takes_imu = self._exchange(b"", len(READY)) == READY_FOR_IMU
        if self.failure:
            raise RigError(f"SLAM did not start: {self._last_line() or self.failure}")
        self._channel.settimeout(frame_timeout_s)

    def track(
        self, frame: RawFrame | AnonymizedFrame, depth: np.ndarray | None = None, people: Sequence[np.ndarray] = ()
    ) -> Pose | None:
        """Returns the left camera's pose in the SLAM map, or None if lost or failed.

        `depth` is in metres. `people` are polygons in the left image, from which SLAM is to take no keypoints.
        """
        if self.failure:
            return None
        left, *others = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in frame.images)
        # The right image only gives depth to the left one's keypoints, so it needs no mask.
        grey_images = np.array(self._to_global_shutter(frame.time_us, [without_keypoints(left, people), *others]))
        pixels = grey_images.tobytes() + (b"" if depth is None else depth.astype("<f4").tobytes())
        request = REQUEST.pack(frame.time_us, grey_images.shape[2], grey_images.shape[1]) + pixels
        if self._takes_imu:
            samples = self.imu.take(frame.time_us)
            request += IMU_COUNT.pack(len(samples)) + samples.astype("<f8").tobytes()
        reply = self._exchange(request, REPLY.size)
        if self.failure:
            return None
        status, *numbers = REPLY.unpack(reply)
        if status & LOOP_CLOSING_DEAD and self._loop_closing_died_after is None:
            self._loop_closing_died_after = self._frames
        self._frames += 1
        matrix = np.reshape(numbers, (3, 4))
        return Pose(matrix[:, 3], matrix[:, :3]) if status & TRACKING and np.isfinite(matrix).all() else None

    def problems(self, frames: str) -> list[str]:
        """Returns one sentence for each failure so far. `frames` names the input: "raw" or "anonymized"."""
        problems = []
        if self._loop_closing_died_after is not None:
            problems.append(
                f"SLAM on {frames} frames ran without loop closing, "
                f"which died after {self._loop_closing_died_after} frames."
            )
        if self.failure:
            problems.append(f"SLAM on {frames} frames {self.failure}.")
        return problems

    def resident_mb(self) -> float:
        """Returns the worker's resident set size in MiB, or 0 after a failure."""
        return 0 if self.failure else resident_mb(self._process.pid)

    def close(self) -> None:
        """Kills the worker and closes its socket."""
        self._process.kill()
        self._process.wait()
        self._incoming.close()
        self._channel.close()

    def _last_line(self) -> str:
        return self._log.read_text(errors="replace").strip().rpartition("\n")[2]

    def _exchange(self, request: bytes, reply_size: int) -> bytes:
        with suppress(OSError):
            self._channel.sendall(request)
            reply = self._incoming.read(reply_size)
            if len(reply) == reply_size:
                return reply
        try:
            status = self._process.wait(2)
            cause = self._last_line() if status == PLUGIN_FAILED else f"exit status {status}"
            self.failure = f"crashed after {self._frames} frames ({cause})"
        except subprocess.TimeoutExpired:
            self.failure = f"hung after {self._frames} frames, and was stopped"
        self.close()
        return b""
