"""Scoring a flight frame by frame, on whatever rig it is flown."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from veilwing.scenarios.evidence.events import EventLog, Incident
from veilwing.scenarios.evidence.frame_table import FrameTable
from veilwing.scenarios.report.video import FlightVideo
from veilwing.scenarios.scoring.estimates import Estimate, exact
from veilwing.scenarios.scoring.metric import FrameMetric, ScoredFrame
from veilwing.scenarios.scoring.metrics.bodies import BodyMetric
from veilwing.scenarios.scoring.metrics.exposure import ExposureMetric
from veilwing.scenarios.scoring.metrics.keypoint_retention import KeypointRetentionMetric
from veilwing.scenarios.scoring.privacy import PrivacyScorer
from veilwing.scenarios.scoring.trajectories import Trajectories
from veilwing.scenarios.scoring.visibility import VisibilityLog
from veilwing.sim.collision.monitor import Collision
from veilwing.slam_eval.backends.feeder import SlamFeeder

_MOST_FACE_PIXELS = 2500  # that one face counts for, since several faces make a better poster than one close-up


@dataclass(frozen=True)
class FlightOutcome:
    """Outcome of a flight: completion, speed and any failure."""

    metrics: dict[str, Estimate]
    failure: str | None  # why the plan was not flown to its end
    slam_failure: str | None
    problems: list[str]  # of the onboard pipeline
    description: dict[str, str] = field(default_factory=dict)  # of what ran on another machine
    incidents: list[Incident] = field(default_factory=list)

    def ended_by(self, collision: Collision | None, lifted_us: int | None) -> FlightOutcome:
        """Returns the outcome with the collision, if there was one, added to its failure and its metrics."""
        if collision is None:
            return self
        failure = " ".join(filter(None, [self.failure, collision.described(lifted_us)]))
        incidents = [*self.incidents, Incident("collision", collision.time_us, f"with {collision.what}")]
        return replace(self, metrics=self.metrics | {"collisions": exact(1)}, failure=failure, incidents=incidents)


class FlightLog:
    """Passes each frame to the metrics and the video, and keeps what the report shows."""

    def __init__(
        self,
        raw_slam: SlamFeeder,
        video: FlightVideo,
        privacy: PrivacyScorer,
        bodies: BodyMetric,
        metrics: Sequence[FrameMetric],
        watches_bodies: bool,
    ) -> None:
        """`raw_slam` is the control, to which the caller submits every raw frame.

        Only with `watches_bodies` are exposed and named people events, since most methods leave every body.
        """
        self.frames, self.events, self.watches_bodies = FrameTable(), EventLog(), watches_bodies
        self._was_tracking = False
        self.raw_slam, self.video, self.privacy, self.bodies = raw_slam, video, privacy, bodies
        self.trajectories, self.visibility = Trajectories(), VisibilityLog()
        self._keypoints = KeypointRetentionMetric()
        self._metrics: list[FrameMetric] = [ExposureMetric(privacy), bodies, self._keypoints, *metrics]
        self._stage_seconds: dict[str, list[float]] = defaultdict(list)

    def add(self, frame: ScoredFrame) -> None:
        """Scores the next frame, in order of time."""
        started, sample, anonymized = time.perf_counter(), frame.sample, frame.output.anonymized
        self.trajectories.update(frame)
        self.visibility.add(sample.truth, scored=anonymized is not None)
        for metric in self._metrics:
            metric.update(frame)
        self.frames.add(frame)
        self._add_events(frame)
        if anonymized is None:
            self.video.skip()
            return
        frontal = [face for face in sample.truth.sightings[0] if face.yaw_deg < 50]
        face_pixels = sum(min(face.mask.sum(), _MOST_FACE_PIXELS) for face in frontal)
        self.video.add(sample.raw, anonymized.frame, frame.retention, face_pixels)
        for stage, seconds in (
            ("Detect and track", anonymized.detect_seconds),
            ("Conceal", anonymized.conceal_seconds),
            ("SLAM, anonymized", frame.output.slam_seconds),
            ("Score and film", time.perf_counter() - started),
        ):
            if seconds:
                self._stage_seconds[stage].append(seconds)

    def metrics(self) -> dict[str, Estimate]:
        """Every metric's figures, by name."""
        scores = {name: estimate for metric in self._metrics for name, estimate in metric.result().items()}
        return scores | self.visibility.metrics() | {"filmed_s": exact(self.filmed_s)}

    @property
    def filmed_s(self) -> float:
        """The time from the first frame to the last."""
        return (max(self.frames.times_us, default=0) - min(self.frames.times_us, default=0)) / 1e6

    def problems(self, outcome: FlightOutcome, gps: bool) -> list[str]:
        """A sentence for each thing that went wrong in the flight, on board or in the control."""
        lost = self._first_tracking_loss() if outcome.failure and not gps else None
        found = (outcome.failure, lost, *outcome.problems, *self.raw_slam.worker.problems("raw"))
        return [each for each in found if each]

    def stage_ms(self) -> dict[str, float]:
        """The median wall time of each stage for one frame."""
        stages = {**self._stage_seconds, "SLAM, raw": self.raw_slam.seconds}
        return {stage: round(1000 * float(np.median(times)), 1) for stage, times in stages.items() if times}

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        """Adds the block's wall time to a stage."""
        started = time.perf_counter()
        yield
        self._stage_seconds[stage].append(time.perf_counter() - started)

    def _add_events(self, frame: ScoredFrame) -> None:
        output = frame.output
        if output.anonymized is None:
            self.events.add(Incident("skipped_frame" if output.skipped else "dropped_frame", frame.time_us))
            return
        if output.pose is not None or output.slam_seconds:  # or else SLAM was too busy for the frame
            if self._was_tracking and output.pose is None:
                control = "also lost" if frame.raw_pose is None else "tracked"
                self.events.add(Incident("slam_lost", frame.time_us, f"SLAM {control} the raw frame"))
            self._was_tracking = output.pose is not None
        leaks = [("exposed_face", *leak) for leak in self.privacy.leaks]
        leaks += [("exposed_person", *leak) for leak in self.bodies.leaks if self.watches_bodies]
        for kind, seen, is_copy in leaks:
            pictures = [seen.cut(each.images[seen.eye]) for each in (frame.sample.raw, output.anonymized.frame)]
            self.events.add_sighting(kind, seen, pictures, "a copy from another place or time" if is_copy else "")

    def _first_tracking_loss(self) -> str | None:
        """When SLAM first lost the anonymized frames, with what shows whether anonymizing was the cause."""
        times, tracked = list(self._keypoints.counts), self.trajectories.anonymized
        started = min(tracked, default=0)
        lost = next((time for time in times if time >= started and time not in tracked), None)
        if lost is None:
            return None
        kept_inside, inside, kept_outside, outside = self._keypoints.counts[lost]
        return (
            f"SLAM lost the anonymized frames {(lost - times[0]) / 1e6:.1f} s after the camera started, in a frame "
            f"that kept {(kept_inside + kept_outside) / max(inside + outside, 1):.0%} of its keypoints. "
            f"It {'tracked' if lost in self.trajectories.raw else 'also lost'} the raw frame."
        )
