"""One run of a SLAM study: a sequence played to two workers at once, raw to one and anonymized to the other."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from veilwing.anonymizer.pipeline import Anonymized
from veilwing.core.clock import FramePacer
from veilwing.core.frames import RawFrame
from veilwing.core.pose import Pose
from veilwing.slam_eval.backends.feeder import SlamFeeder
from veilwing.slam_eval.backends.systems import SlamSystem
from veilwing.slam_eval.datasets.recording import Recording
from veilwing.slam_eval.metrics.keypoints import keypoint_retention

ARMS = ("raw", "anonymized")


@dataclass
class Arm:
    """What SLAM made of the raw frames, or of the anonymized ones."""

    worker: int  # 1 or 2, in the order in which they were started
    poses: dict[int, Pose] = field(default_factory=dict)  # by time in microseconds
    problems: list[str] = field(default_factory=list)


@dataclass
class Playback:
    """The outcome of one run."""

    arms: dict[str, Arm]  # by the names in ARMS
    retention: list[float] = field(default_factory=list)  # for each raw frame that has keypoints
    frames_with_faces: int = 0
    frames_changed: int = 0

    def count(self, raw: RawFrame, anonymized: Anonymized) -> None:
        """Records what the anonymizer did to one frame."""
        self.frames_with_faces += any(anonymized.faces)
        self.frames_changed += not all(map(np.array_equal, raw.images, anonymized.frame.images))
        retained = keypoint_retention(raw.images[0], anonymized.frame.images[0]).retained
        if len(retained):
            self.retention.append(float(retained.mean()))


def play(
    recording: Recording,
    system: SlamSystem,
    anonymizer: Callable[[RawFrame], Anonymized],
    folder: Path,
    progress: Callable[[float], None],
) -> Playback:
    """Plays the sequence once, and appends each arm's log to `slam-ARM.log` in `folder`.

    ORB-SLAM's result depends on thread timing, and two processes never get quite the same. So a coin decides which
    worker gets which arm, and all else (start order, file names, the order of requests) goes by the worker's number.
    On identical frames either arm is then as likely to come out worse, which `statistics` relies on.
    """
    # Not from the study's seed: every study with the default seed would make the same draws, and repeat their bias.
    assignment = [ARMS[index] for index in np.random.default_rng().permutation(2)]
    playback = Playback({arm: Arm(number) for number, arm in enumerate(assignment, 1)})
    logs = {arm: folder / f"slam-{playback.arms[arm].worker}.log" for arm in assignment}
    with ExitStack() as stack:
        feeders = {
            arm: stack.enter_context(closing(SlamFeeder(system.start(recording.camera, logs[arm]))))
            for arm in assignment
        }
        pacer = FramePacer(recording.camera.rate_hz)
        imu = np.split(recording.imu, np.searchsorted(recording.imu[:, 0], recording.times_us, side="right"))
        for number, (raw, depth) in enumerate(recording.frames()):
            anonymized = anonymizer(raw)
            playback.count(raw, anonymized)
            pacer.wait()  # ORB-SLAM's mapping counts on the camera's own pace
            # Both get the frame at once, so that neither has more time for mapping. They take turns to be first.
            order = assignment[::-1] if number % 2 else assignment
            replies = {
                arm: feeders[arm].submit(raw, depth, imu=imu[number])
                if arm == "raw"
                else feeders[arm].submit(anonymized.frame, depth, anonymized.people, imu[number])
                for arm in order
            }
            for arm, reply in replies.items():
                if (pose := reply.result()) is not None:
                    playback.arms[arm].poses[raw.time_us] = pose
            progress(number / len(recording.files))
    for arm in ARMS:
        playback.arms[arm].problems = feeders[arm].worker.problems(arm)
        _keep_log(logs[arm], folder / f"slam-{arm}.log")
    return playback


def _keep_log(log: Path, kept: Path) -> None:
    """Appends a worker's log to its arm's, and moves its settings file beside that."""
    with kept.open("ab") as output:
        output.write(log.read_bytes())
    log.unlink()
    log.with_suffix(".yaml").replace(kept.with_suffix(".yaml"))
