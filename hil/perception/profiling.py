"""`veilwing profile`: measuring what each stage of the onboard pipeline costs on this computer."""

from __future__ import annotations

import platform
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice, product
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence

import numpy as np

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.core.calibration import Intrinsics, StereoCalibration
from veilwing.core.camera import StereoCamera, camera_named, zed_readout_s
from veilwing.core.clock import FramePacer, WallClock, Workload, now_us
from veilwing.core.errors import RigError
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.core.mailbox import Mailbox
from veilwing.core.thread_group import ThreadGroup
from veilwing.core.threads import cores, single_threaded_libraries
from veilwing.hil.config import SlamConfig
from veilwing.hil.perception.computer import FORMAT, MAX_SLOWDOWN, ComputerProfile, StageCost
from veilwing.hil.perception.drivers import run_in_real_time
from veilwing.hil.perception.pipeline import OnboardPipeline, Stamp
from veilwing.hil.perception.real_time import RealTimePerception
from veilwing.hil.perception.synthetic_scene import SyntheticScene
from veilwing.hil.transport.codec import encode_video
from veilwing.slam_eval.backends.settings import SlamCamera

_CAMERAS = ("zed-vga", "zed-720")
_PEOPLE = (0, 3, 8)
_WARM_UP_FRAMES = 3  # in which SLAM makes its first map, and the processor's caches fill
_SCENE_HZ = 10  # in faster frames the new faces would only be shifted, and never timed
_POLL_S = 0.2


@dataclass(frozen=True)
class Timing:
    """When one piece of computing ran, in milliseconds of wall time."""

    workload: Workload
    start_ms: float
    end_ms: float

    @property
    def duration_ms(self) -> float:
        """How long it took."""
        return self.end_ms - self.start_ms


class _RecordingClock(WallClock):
    def __init__(self) -> None:
        self.timings: list[Timing] = []  # the profiler swaps this list for each part of the measurement

    @contextmanager
    def running(self, workload: Workload) -> Iterator[None]:
        started, timings = time.perf_counter(), self.timings
        yield
        timings.append(Timing(workload, 1000 * started, 1000 * time.perf_counter()))


def measure_profile(
    anonymizer: AnonymizerConfig, slam: SlamConfig, rate_hz: float, frames: int, progress: Callable[[float], None]
) -> ComputerProfile:
    """Runs the real-time pipeline on synthetic scenes of various sizes and numbers of people, and fits the costs.

    Each scene has `frames` frames one at a time, for the stages' own costs, and half as many with the anonymizer and
    SLAM running at once, for their slowdowns. Frames come no faster than `rate_hz`, because a processor that sleeps
    between frames is slower than one that is kept busy.
    """
    clock, cases = _RecordingClock(), list(product(map(camera_named, _CAMERAS), _PEOPLE))
    unlimited = anonymizer.with_changes(budget_s=1e5)  # so that a slow computer has faces to time
    alone: list[Timing] = []
    overlapped: list[Timing] = []
    downlink: Mailbox[AnonymizedFrame] = Mailbox()
    with single_threaded_libraries(), closing(RealTimePerception(unlimited, slam, clock)) as perception:
        with closing(ThreadGroup()) as threads:
            run_in_real_time(perception.pipeline, threads)
            threads.start(partial(_encode_video, downlink, threads.stopping))
            for number, (camera, people) in enumerate(cases):
                progress(number / len(cases))
                scene = SyntheticScene(camera, people)
                stream = (scene.frame(round(1e6 * frame / min(rate_hz, _SCENE_HZ))) for frame in count(1))
                calibration = _without_distortion(camera)
                stereo = SlamCamera.of(replace(camera, readout_s=zed_readout_s(camera.height)), rate_hz)
                perception.begin(calibration.size, stereo, 0, calibration)
                for clock.timings, length in (([], _WARM_UP_FRAMES), (alone, frames), (overlapped, frames // 2)):
                    pacer = None if clock.timings is overlapped else FramePacer(rate_hz)
                    _feed(perception.pipeline, threads, downlink, list(islice(stream, length)), pacer)
        description = perception.description
    stages = {
        stage: fit_stage_cost([(each.workload, each.duration_ms) for each in alone if each.workload.stage == stage])
        for stage in sorted({each.workload.stage for each in alone})
    }
    of_slam = [each for each in overlapped if each.workload.stage == "slam"]
    of_anonymizer = [each for each in overlapped if each.workload.stage != "slam"]
    slowdowns = fit_slowdown(of_anonymizer, of_slam, stages), fit_slowdown(of_slam, of_anonymizer, stages)
    computer = f"{_processor()}, {cores()} {'core' if cores() == 1 else 'cores'}, on {description['provider']}"
    return ComputerProfile(FORMAT, computer, anonymizer.label, description["slam"], stages, *slowdowns)


def fit_stage_cost(samples: Sequence[tuple[Workload, float]]) -> StageCost:
    """The least-squares fit with no negative coefficient, to pairs of a workload and its duration in milliseconds."""
    features = np.array([(1, workload.megapixels, workload.faces) for workload, _ in samples], float)
    durations = np.array([duration for _, duration in samples])
    # With three coefficients, trying each subset of them is exact, and the companion needs no scipy.
    fits = [np.linalg.lstsq(features * used, durations, rcond=None)[0] * used for used in product((0, 1), repeat=3)]
    best = min((fit for fit in fits if (fit >= 0).all()), key=lambda fit: np.square(features @ fit - durations).sum())
    spread = np.std(np.log((durations + 1e-3) / (features @ best + 1e-3)))
    return StageCost(*(round(float(value), 3) for value in (*best, min(spread, 3))))


def fit_slowdown(timings: Sequence[Timing], others: Sequence[Timing], costs: Mapping[str, StageCost]) -> float:
    """The time that `timings` spent beside `others`, over the time that the work done in it takes alone."""
    starts, ends = np.array([each.start_ms for each in others]), np.array([each.end_ms for each in others])
    shared_ms = work_ms = 0.0
    for each in timings:
        overlap_ms = float((np.minimum(ends, each.end_ms) - np.maximum(starts, each.start_ms)).clip(0).sum())
        if overlap_ms and each.workload.stage in costs:
            shared_ms += overlap_ms
            work_ms += costs[each.workload.stage].mean_ms(each.workload) - (each.duration_ms - overlap_ms)
    return round(max(shared_ms / max(work_ms, shared_ms / MAX_SLOWDOWN), 1), 3) if shared_ms else 1.0


def _encode_video(frames: Mailbox[AnonymizedFrame], stopping: threading.Event) -> None:
    """Does the downlink's work, which in flight competes with both stages for the processor."""
    while not stopping.is_set():
        if frame := frames.take(_POLL_S):
            encode_video(frame, frame.time_us)


def _feed(
    pipeline: OnboardPipeline,
    threads: ThreadGroup,
    downlink: Mailbox[AnonymizedFrame],
    frames: Sequence[RawFrame],
    pacer: FramePacer | None,
) -> None:
    """Submits each frame when it is due and the last has left SLAM or, without a pacer, has left the anonymizer."""
    anonymized, finished = threading.Semaphore(0), threading.Semaphore(0)

    def on_frame(_: Stamp, frame: AnonymizedFrame) -> None:
        downlink.put(frame)
        anonymized.release()

    pipeline.on_frame, pipeline.on_output = on_frame, lambda *_: finished.release()

    def wait_for(event: threading.Semaphore) -> None:
        happened = False
        while not happened:
            happened = event.acquire(timeout=_POLL_S)
            threads.check()
            if pipeline.drops or pipeline.slam.start_error or pipeline.slam.failure:
                raise RigError(" ".join(pipeline.problems()))

    for frame in frames:
        if pacer:
            pacer.wait()
        pipeline.submit(frame, now_us())
        wait_for(finished if pacer else anonymized)
    for _ in () if pacer else frames:
        wait_for(finished)


def _without_distortion(camera: StereoCamera) -> StereoCalibration:
    """A calibration whose rectification costs as much as any, and leaves the synthetic scene as it is."""
    lens = Intrinsics(camera.focal_px, camera.focal_px, *camera.centre)
    return StereoCalibration((camera.width, camera.height), lens, lens, (0, 0, 0), (-camera.baseline_m, 0, 0))


def _processor() -> str:
    """The board's name on a Jetson, else the processor's."""
    if (board := Path("/proc/device-tree/model")).exists():
        return board.read_text().rstrip("\0")
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
