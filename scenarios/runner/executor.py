"""Running the onboard pipeline and the scorer in simulated time, on threads that follow the rig's clock."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from veilwing.core.frames import RawFrame
from veilwing.core.pose import Pose
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.hil.perception.computer import SimulatedClock
from veilwing.hil.perception.drivers import SimulatedDriver
from veilwing.hil.perception.pipeline import OnboardOutput, OnboardPipeline, Stamp
from veilwing.scenarios.rigs.detector_outage import OutageInjector
from veilwing.scenarios.rigs.rig import FrameSample
from veilwing.scenarios.scoring.flight_log import FlightLog
from veilwing.scenarios.scoring.metric import ScoredFrame

_BACKLOG = 4  # frames by which a thread may lag the one that feeds it, so that one slow frame leaves no core idle


@dataclass(eq=False)
class _Pending:
    sample: FrameSample
    rectified: RawFrame
    raw_pose: Future[Pose | None]
    output: OnboardOutput | None = None
    finished_us: int = 0


@dataclass(frozen=True)
class SubmittedFrame:
    """A frame that has been queued, and the future of its arrival in the pipeline."""

    pending: _Pending
    taken: Future[None]


class Executor:
    """Takes a simulated flight's frames through the pipeline and into the log.

    The pipeline and the scorer each have a thread, which lags the rig by a few frames. That lag is only wall time: all
    that they do is decided by the simulated clock.
    """

    def __init__(
        self,
        pipeline: OnboardPipeline,
        clock: SimulatedClock,
        outages: OutageInjector,
        log: FlightLog,
        rectifier: Rectifier,
    ) -> None:
        self.pipeline, self.log, self._clock, self._outages = pipeline, log, clock, outages
        self.on_sample: Callable[[FrameSample, OnboardOutput], None] = lambda *_: None  # on the scorer's thread
        self._rectifier, self._driver = rectifier, SimulatedDriver(pipeline, clock)
        self._pipeline_thread, self._scorer_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._submitted: deque[Future[None]] = deque()
        self._scoring: deque[Future[None]] = deque()
        self._unscored: dict[int, _Pending] = {}  # by time; only the pipeline's thread uses it
        pipeline.on_output = self._on_output

    def add(self, sample: FrameSample) -> SubmittedFrame:
        """Queues the next frame."""
        if len(self._submitted) > _BACKLOG:
            self._submitted.popleft().result()
        rectified = self._rectifier(sample.raw)
        pending = _Pending(sample, rectified, self.log.raw_slam.submit(rectified, imu=sample.imu))
        self._submitted.append(self._pipeline_thread.submit(self._submit, pending))
        return SubmittedFrame(pending, self._submitted[-1])

    def output_by(self, frame: SubmittedFrame, now_us: int) -> OnboardOutput | None:
        """A frame's output, if it is finished by `now_us`. It waits until the pipeline's thread has come that far."""
        frame.taken.result()
        if frame.pending.output is None:
            self._pipeline_thread.submit(self._driver.advance, now_us).result()
        return frame.pending.output if frame.pending.finished_us <= now_us else None

    def drain(self) -> None:
        """Lets the pipeline finish every frame, and waits until all are scored."""
        self._submitted.append(self._pipeline_thread.submit(self._driver.advance))
        for futures in (self._submitted, self._scoring):
            while futures:
                futures.popleft().result()

    def problems(self) -> list[str]:
        """A sentence for each thing that went wrong on board."""
        return self.pipeline.problems() + self._outages.problems()

    def close(self) -> None:
        """Stops both threads, and discards what they have not begun."""
        for thread in (self._pipeline_thread, self._scorer_thread):
            thread.shutdown(cancel_futures=True)

    def _submit(self, pending: _Pending) -> None:
        sample = pending.sample
        self._unscored[sample.raw.time_us] = pending
        self.pipeline.slam.add_imu(sample.imu)
        if sample.outage:
            self._outages.outages[sample.raw.time_us] = sample.outage
        if sample.overtaken:
            self._on_output(Stamp(sample.raw.time_us, sample.raw.time_us), OnboardOutput(skipped=True))
        else:
            self._driver.submit(sample.raw, sample.raw.time_us + sample.delay_us)

    def _on_output(self, stamp: Stamp, output: OnboardOutput) -> None:
        """A skipped frame is finished before the one ahead of it, and the scorer needs them in order."""
        finished = self._unscored[stamp.time_us]
        finished.finished_us, finished.output = self._clock.now_us(), output
        for time_us, pending in list(self._unscored.items()):
            if pending.output is None:
                break
            del self._unscored[time_us]
            if len(self._scoring) > _BACKLOG:
                self._scoring.popleft().result()
            self._scoring.append(self._scorer_thread.submit(self._score, pending, pending.output))

    def _score(self, pending: _Pending, output: OnboardOutput) -> None:
        sample = pending.sample
        self.on_sample(sample, output)
        latency_us = pending.finished_us - sample.raw.time_us - sample.delay_us if output.anonymized else None
        self.log.add(ScoredFrame(replace(sample, raw=pending.rectified), output, pending.raw_pose.result(), latency_us))


class OutputFeed:
    """The outputs of chosen frames, for what steers by them: each once it is finished and `delay_us` old."""

    def __init__(self, executor: Executor, delay_us: int = 0) -> None:
        self._executor, self._delay_us, self._expected = executor, delay_us, deque[SubmittedFrame]()

    def expect(self, frame: SubmittedFrame) -> None:
        """Chooses a frame."""
        self._expected.append(frame)

    def due(self, now_us: int) -> Iterator[tuple[int, OnboardOutput]]:
        """Yields the time of exposure and the output of each frame that is due, in order."""
        while self._expected and (time_us := self._expected[0].pending.sample.raw.time_us) + self._delay_us <= now_us:
            if (output := self._executor.output_by(self._expected[0], now_us)) is None:
                return
            self._expected.popleft()
            yield time_us, output
