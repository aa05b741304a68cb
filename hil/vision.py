"""The onboard loop in real time: always on the newest frame."""

from __future__ import annotations

import logging
import platform
import threading
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Callable

from anonymizer.detection import detector_named
from anonymizer.hub import models_folder
from anonymizer.methods import MethodOptions, method_named
from anonymizer.pipeline import Anonymizer
from anonymizer.providers import running_on
from hil.config import AnonymizerConfig, SlamConfig
from hil.mailbox import Mailbox
from hil.onboard import Onboard, OnboardOutput
from slam_eval.camera import SlamCamera
from slam_eval.systems import SlamSystem, slam_named
from veilwing_core.errors import RigError
from veilwing_core.frames import AnonymizedFrame, RawFrame

_SLAM_TIMEOUT_S = 5.0  # the next frame waits for it
_SHORTEST_LIFE_S = 10.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stamp:
    time_us: int  # the frame's own
    arrived_us: int  # by this machine's clock


def slam_system(config: SlamConfig) -> SlamSystem | None:
    name = config.system
    if name == "auto":
        name = "orbslam3" if platform.machine() == "x86_64" and not config.orbslam2 else "orbslam2"
    return None if name == "none" else slam_named(name, config.orbslam2, config.vocabulary)


class Vision:
    def __init__(self, config: AnonymizerConfig, slam_config: SlamConfig | None) -> None:
        slam = slam_system(slam_config) if slam_config else None
        self._map_mb = slam_config.map_mb if slam_config else 0
        with running_on(config.provider) as provider:
            self._detector = detector_named("yunet", models_folder(config.models))
            self._method = method_named(config.method, MethodOptions(config.weights, config.region))
        self._budget_s, self._slam = config.budget_s, slam
        self.description = {
            "detector": self._detector.name,
            "anonymizer": self._method.name,
            "provider": provider,
            "slam": slam.described("stereo") if slam else "none",
        }
        self.onboard = Onboard(Anonymizer(self._detector, self._method), None)
        self.trouble = ""  # why SLAM did not start
        self._stereo: SlamCamera | None = None
        self._started_at = self._most_mb = 0.0
        self._newest: Mailbox[tuple[RawFrame, Stamp]] = Mailbox()
        self._working, self._logs = threading.RLock(), TemporaryDirectory(prefix="veilwing-slam-")

    def begin(self, size: tuple[int, int], stereo: SlamCamera | None, seed: int | None = None) -> None:
        """For a new stream of frames, whose eyes have that width and height: no track and no map is kept."""
        with self._working:
            self._detector.warm_up(size)
            self._stereo, baseline_m = stereo, stereo.baseline_m if stereo else 0
            self._stop_slam()
            self.onboard = Onboard(Anonymizer(self._detector, self._method, seed, baseline_m, self._budget_s), None)
            self._start_slam()
            self._newest.take()

    def renew_slam(self, allowed: Callable[[bool], bool]) -> None:
        """Starts it again if it has failed or its map has grown too large, as far as `allowed` agrees."""
        slam = self.onboard.slam
        if self._slam and self._stereo and time.monotonic() > self._started_at + _SHORTEST_LIFE_S:
            with self._working:
                if allowed(slam is None or bool(slam.failure) or slam.resident_mb() > self._most_mb):
                    _log.info("SLAM starts a new map.")
                    self._stop_slam()
                    self._start_slam()

    def problems(self) -> list[str]:
        return [self.trouble] * bool(self.trouble) + self.onboard.problems()

    def offer(self, frame: RawFrame, arrived_us: int) -> None:
        self._newest.put((frame, Stamp(frame.time_us, arrived_us)))

    def run(
        self,
        show: Callable[[Stamp, AnonymizedFrame], None],
        done: Callable[[Stamp, OnboardOutput | None], None],
        stopping: threading.Event,
    ) -> None:
        told: set[str] = set()
        while not stopping.is_set():
            if newest := self._newest.take(0.2):
                frame, stamp = newest
                with self._working:
                    done(stamp, self.onboard.process(frame, partial(show, stamp)))
            for error in set(self.onboard.drops) - told:
                _log.warning("Frames are being dropped on %s.", error)
                told.add(error)

    def close(self) -> None:
        self._stop_slam()
        self._logs.cleanup()

    def _start_slam(self) -> None:
        """Video goes on without it."""
        self.onboard.slam, self.trouble = None, ""
        if self._slam and self._stereo:
            try:
                slam = self._slam.start(self._stereo, Path(self._logs.name, "slam.log"), _SLAM_TIMEOUT_S)
                self.onboard.slam, self._most_mb = slam, slam.resident_mb() + self._map_mb
            except RigError as error:
                self.trouble = str(error)
                _log.warning("%s", error)
        self._started_at = time.monotonic()

    def _stop_slam(self) -> None:
        if self.onboard.slam:
            self.onboard.slam.close()
