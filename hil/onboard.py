"""The onboard loop: camera, anonymizer, SLAM. It is the same on every rig."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass

from anonymizer.pipeline import Anonymized, Anonymizer
from slam_eval.worker import SlamWorker
from veilwing_core.frames import RawFrame
from veilwing_core.pose import Pose


@dataclass(frozen=True)
class OnboardOutput:
    anonymized: Anonymized
    pose: Pose | None  # of the left eye in SLAM's own frame; None while it is not tracking
    slam_seconds: float


class Onboard:
    def __init__(self, anonymizer: Anonymizer, slam: SlamWorker) -> None:
        self.drops: Counter[str] = Counter()  # dropped frames, by the kind of error
        self._anonymizer, self.slam = anonymizer, slam

    def process(self, raw: RawFrame) -> OnboardOutput | None:
        """None if anything went wrong while anonymizing: the frame is dropped and the flight goes on."""
        try:
            anonymized = self._anonymizer(raw)
        except Exception as error:
            self.drops[type(error).__name__] += 1  # its message could quote raw pixels
            return None
        started = time.perf_counter()
        pose = self.slam.track(anonymized.frame)
        return OnboardOutput(anonymized, pose, time.perf_counter() - started)
