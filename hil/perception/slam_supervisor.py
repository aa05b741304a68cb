"""Starting SLAM's worker process, and restarting it when it fails or its map outgrows its memory."""

from __future__ import annotations

import logging
import platform
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable

import numpy as np

from veilwing.core.clock import Clock
from veilwing.core.errors import RigError
from veilwing.hil.config import SlamConfig
from veilwing.slam_eval.backends.settings import SlamCamera
from veilwing.slam_eval.backends.systems import SlamSystem, load_slam
from veilwing.slam_eval.backends.worker import SlamWorker

_REAL_TIME_TIMEOUT_S = 5.0
_RESTART_INTERVAL_US = 10_000_000  # at least, from one start of the worker to the next
_log = logging.getLogger(__name__)


def slam_system(config: SlamConfig, plugin_folder: Path | None = None) -> SlamSystem | None:
    """The SLAM system that a configuration names for this machine, or None for "none"."""
    name = config.system
    if name == "auto":
        name = "orbslam3" if platform.machine() == "x86_64" and not config.orbslam2 else "orbslam2"
    return None if name == "none" else load_slam(name, config.orbslam2, config.vocabulary, plugin_folder)


@dataclass(frozen=True)
class SlamLaunch:
    """How SLAM's worker is started, and when it is given up."""

    system: SlamSystem
    log: Path
    map_mb: float  # how far its memory may grow
    frame_timeout_s: float = 20.0  # wall time, after which it counts as hung

    def for_real_time(self) -> SlamLaunch:
        """With a short timeout, and a lower priority than the anonymizer, whose frames it would otherwise delay."""
        system = replace(self.system, program=["nice", "-n", "5", *self.system.program])
        return replace(self, system=system, frame_timeout_s=_REAL_TIME_TIMEOUT_S)


class SlamSupervisor:
    """Owns the SLAM worker of the onboard pipeline. Without a `launch`, no SLAM runs."""

    def __init__(self, launch: SlamLaunch | None, clock: Clock) -> None:
        self.description = launch.system.described("stereo") if launch else "none"
        # Called with whether SLAM needs a restart, and returns whether to restart now. If None, it is never restarted.
        self.allows_new_map: Callable[[bool], bool] | None = None
        self.worker: SlamWorker | None = None
        self.maps_started = 0  # each has its own origin
        self.start_error = ""
        self._launch, self._clock = launch, clock
        self._camera: SlamCamera | None = None
        self._next_restart_us, self._memory_limit_mb = 0, 0.0

    @property
    def failure(self) -> str | None:
        """Why the worker stopped, if it crashed or hung."""
        worker = self.worker  # another thread may replace it
        return worker.failure if worker else None

    def begin(self, camera: SlamCamera | None) -> None:
        """Ends the map, and starts one for this camera unless `allows_new_map` refuses."""
        self.close()
        self._camera, self._next_restart_us = camera, 0
        if self._launch and camera and (self.allows_new_map is None or self.allows_new_map(True)):
            self._start(self._launch, camera)

    def add_imu(self, samples: np.ndarray) -> None:
        """Queues IMU samples for the worker, as the rows of `veilwing.core.imu`."""
        if worker := self.worker:
            worker.imu.extend(samples)

    def supervise(self) -> None:
        """Starts a new map if there is none, SLAM has failed, or its map has grown too large."""
        if not (self.allows_new_map and self._launch and self._camera) or self._clock.now_us() < self._next_restart_us:
            return
        worker = self.worker
        if self.allows_new_map(worker is None or bool(worker.failure) or worker.resident_mb() > self._memory_limit_mb):
            self._start(self._launch, self._camera)

    def problems(self) -> list[str]:
        """A sentence for each thing that has gone wrong with the current worker."""
        worker = self.worker
        if worker:
            return worker.problems("anonymized")
        return [self.start_error] if self.start_error else []

    def close(self) -> None:
        """Stops the worker."""
        if self.worker:
            self.worker.close()
        self.worker, self.start_error = None, ""

    def _start(self, launch: SlamLaunch, camera: SlamCamera) -> None:
        _log.info("SLAM starts a new map.")
        self.close()
        try:
            self.worker = launch.system.start(camera, launch.log, launch.frame_timeout_s)
            self._memory_limit_mb = self.worker.resident_mb() + launch.map_mb
            self.maps_started += 1
        except RigError as error:
            self.start_error = str(error)
            _log.info("%s", error)
        self._next_restart_us = self._clock.now_us() + _RESTART_INTERVAL_US
