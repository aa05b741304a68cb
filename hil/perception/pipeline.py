"""The onboard pipeline: camera frames in, anonymized frames and SLAM's poses out. Every rig runs this one.

It has two stages: rectification with the anonymizer, and SLAM. Each has a queue of one frame, in which a newer frame
replaces an older one, so neither the camera nor the video ever waits. A driver (see `drivers`) decides when a stage
takes its next frame.
"""

from __future__ import annotations

import logging
import math
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Callable

from veilwing.anonymizer.pipeline import Anonymized, AnonymizerStream, StreamFactory
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.core.clock import Clock, Workload
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.core.mailbox import Mailbox
from veilwing.core.pose import Pose
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.hil.perception.slam_supervisor import SlamSupervisor
from veilwing.slam_eval.backends.settings import SlamCamera

_QUEUE_FRAMES = 1  # each more would add a frame's time to the latency of a stage that is behind
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stamp:
    """The times of a frame, in microseconds."""

    time_us: int  # the frame's own, by its source's clock
    captured_us: int  # of its exposure if that is known, else of its arrival, by the pipeline's clock


@dataclass(frozen=True)
class OnboardOutput:
    """What the pipeline made of one frame."""

    anonymized: Anonymized | None = None  # None if the frame was skipped, or dropped on an error
    pose: Pose | None = None  # of the left eye in SLAM's map; None if SLAM is lost, or was too busy for the frame
    slam_seconds: float = 0.0  # wall time; 0 if SLAM did not get the frame
    skipped: bool = False  # a newer frame replaced it before the anonymizer was free


@dataclass(eq=False)
class _Stream:
    anonymize: AnonymizerStream
    rectifier: Rectifier
    drops: Counter[str] = field(default_factory=Counter)  # dropped frames, by the type of the error


@dataclass(eq=False)
class Job:
    """A frame on its way through the stages."""

    stream: _Stream
    stamp: Stamp
    raw: RawFrame | None  # released once it is anonymized
    output: OnboardOutput = field(default_factory=OnboardOutput)


@dataclass(frozen=True, eq=False)
class Stage:
    """One stage. A driver takes a job from `queue`, calls `process`, and calls `deliver` when that is finished."""

    process: Callable[[Job], None]
    deliver: Callable[[Job], None]
    queue: Mailbox[Job] = field(default_factory=lambda: Mailbox(_QUEUE_FRAMES))
    lock: threading.Lock = field(default_factory=threading.Lock)  # held from `process` to the end of `deliver`


class OnboardPipeline:
    """The anonymizer and SLAM, with their time budget, frame dropping and SLAM's supervision."""

    def __init__(
        self, anonymizer: StreamFactory, clock: Clock, slam: SlamSupervisor | None = None, budget_s: float = math.inf
    ) -> None:
        self.clock, self.slam = clock, slam or SlamSupervisor(None, clock)
        self.on_frame: Callable[[Stamp, AnonymizedFrame], None] = lambda *_: None  # called before SLAM gets the frame
        self.on_output: Callable[[Stamp, OnboardOutput], None] = lambda *_: None  # called once for each frame
        self.stages = (Stage(self._anonymize, self._deliver_frame), Stage(self._track, self._deliver_pose))
        self._anonymizer, self._budget_s = anonymizer, budget_s
        self._stream: _Stream | None = None

    @property
    def drops(self) -> Counter[str]:
        """The frames of this stream that the anonymizer dropped, by the type of the error."""
        return self._stream.drops if self._stream else Counter()

    def begin(
        self,
        camera: SlamCamera | None,
        seed: int | None = None,
        baseline_m: float = 0.0,
        rectifier: Rectifier | None = None,
    ) -> None:
        """Starts a new stream of frames, with no tracks and no map. Frames of the earlier stream are discarded.

        Without a `camera` no SLAM runs, and `baseline_m` is the distance between the eyes. Without a `rectifier`,
        frames arrive rectified.
        """
        with self.stages[0].lock, self.stages[1].lock:
            self.slam.begin(camera)
            budget = TimeBudget(self._budget_s, self.clock)
            anonymize = self._anonymizer.start(seed, camera.baseline_m if camera else baseline_m, budget)
            self._stream = _Stream(anonymize, rectifier or Rectifier())

    def submit(self, frame: RawFrame, captured_us: int) -> None:
        """Queues a frame of the current stream. It never waits."""
        if self._stream is None:
            raise RuntimeError("Call begin before submit.")
        replaced = self.stages[0].queue.put(Job(self._stream, Stamp(frame.time_us, captured_us), frame))
        if replaced and replaced.stream is self._stream:
            self.on_output(replaced.stamp, OnboardOutput(skipped=True))

    def problems(self) -> list[str]:
        """A sentence for each thing that has gone wrong in this stream."""
        drops = [f"The anonymizer dropped {count} frames on {error}." for error, count in list(self.drops.items())]
        return self.slam.problems() + drops

    def _anonymize(self, job: Job) -> None:
        raw, job.raw = job.raw, None
        if raw is None or job.stream is not self._stream:
            return
        try:
            if job.stream.rectifier.calibration:
                with self.clock.running(Workload("rectify", raw.megapixels)):
                    raw = job.stream.rectifier(raw)
            job.output = OnboardOutput(job.stream.anonymize(raw))
        except Exception as error:  # the frame is dropped, and the flight goes on
            kind = type(error).__name__  # its message could quote raw pixels
            job.stream.drops[kind] += 1
            if job.stream.drops[kind] == 1:
                _log.info("Frames are being dropped on %s.", kind)

    def _deliver_frame(self, job: Job) -> None:
        if job.stream is not self._stream:
            return
        if job.output.anonymized is None:
            self.on_output(job.stamp, job.output)
            return
        self.on_frame(job.stamp, job.output.anonymized.frame)
        replaced = self.stages[1].queue.put(job)
        if replaced and replaced.stream is self._stream:
            self.on_output(replaced.stamp, replaced.output)

    def _track(self, job: Job) -> None:
        anonymized, worker = job.output.anonymized, self.slam.worker
        if anonymized and worker and job.stream is self._stream:
            started = time.perf_counter()
            with self.clock.running(Workload("slam", anonymized.frame.megapixels)):
                pose = worker.track(anonymized.frame, people=anonymized.people)
            job.output = OnboardOutput(anonymized, pose, time.perf_counter() - started)

    def _deliver_pose(self, job: Job) -> None:
        if job.stream is self._stream:
            self.on_output(job.stamp, job.output)
            self.slam.supervise()
