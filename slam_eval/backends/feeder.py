"""Feeding every frame of a stream to a SLAM worker, in the background."""

from __future__ import annotations

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Sequence

import numpy as np

from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.core.pose import Pose
from veilwing.slam_eval.backends.worker import SlamWorker


class SlamFeeder:
    """Gives a worker its frames in order, on a thread of its own. Unlike the onboard pipeline, it skips none."""

    def __init__(self, worker: SlamWorker) -> None:
        self.worker = worker
        self.seconds: list[float] = []  # wall time for each frame
        self._thread = ThreadPoolExecutor(1)

    def submit(
        self,
        frame: RawFrame | AnonymizedFrame,
        depth: np.ndarray | None = None,
        people: Sequence[np.ndarray] = (),
        imu: np.ndarray | None = None,
    ) -> Future[Pose | None]:
        """Queues a frame, with the IMU samples up to it. The future gives what `SlamWorker.track` returns."""
        if imu is not None:
            self.worker.imu.extend(imu)
        return self._thread.submit(self._track, frame, depth, people)

    def close(self) -> None:
        """Finishes the queued frames, and stops the worker."""
        self._thread.shutdown()
        self.worker.close()

    def _track(
        self, frame: RawFrame | AnonymizedFrame, depth: np.ndarray | None, people: Sequence[np.ndarray]
    ) -> Pose | None:
        started = time.perf_counter()
        pose = self.worker.track(frame, depth, people)
        self.seconds.append(time.perf_counter() - started)
        return pose
