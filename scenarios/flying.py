"""The flight: the pilot and the onboard loop on a rig, with the scorer looking on."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from hil.flight import FlightPlan
from hil.odometry import Odometry
from hil.onboard import Onboard, OnboardOutput
from hil.pilot import Pilot
from scenarios.report.film import Film
from scenarios.rig import Rig, Truth
from scenarios.scenario import Scenario
from scenarios.scoring.estimates import Estimate, exact
from scenarios.scoring.navigation import NavigationLog
from scenarios.scoring.privacy import PrivacyScorer, exposure_metrics
from slam_eval.keypoints import keypoint_retention
from slam_eval.worker import SlamWorker
from veilwing_core.frames import RawFrame
from veilwing_core.pose import Pose

_LANDING_S = 3.0  # for the progress bar
_FRAMES_IN_HAND = 2
_VISION_DELAY_US = 100_000  # from a frame to its pose


class Flight:
    def __init__(
        self, scenario: Scenario, rig: Rig, onboard: Onboard, raw_slam: SlamWorker, film: Film, privacy: PrivacyScorer
    ) -> None:
        self.privacy, self.navigation, self.film = privacy, NavigationLog(), film
        self._scenario, self._rig, self._onboard, self._raw_slam = scenario, rig, onboard, raw_slam
        self._plan = FlightPlan(scenario.flight)
        self.pilot = Pilot(rig.link, self._plan, None if scenario.gps else _VISION_DELAY_US)
        self._odometry = Odometry(rig.camera.eyes[0])
        self._on_their_way: deque[tuple[int, Future[OnboardOutput | None]]] = deque()  # to the autopilot
        self._airborne = False
        self._stage_seconds: dict[str, list[float]] = defaultdict(list)
        self._real_time_factor = 0.0

    def fly(self, progress: Callable[[float], None]) -> None:
        """The camera runs while the pilot wants it. `progress` gets the share that is done.

        While one frame is anonymized and tracked, the one before is scored and the rig renders the next.
        """
        rig, pilot, camera_hz = self._rig, self.pilot, self._scenario.camera_hz
        while not pilot.wants_frames:
            self._step()
        started_us, started = rig.time_us, time.perf_counter()
        frames = 0
        in_hand: deque[Future[None]] = deque()
        with ThreadPoolExecutor(1) as on_board, ThreadPoolExecutor(1) as control, ThreadPoolExecutor(1) as scorer:
            while pilot.wants_frames:
                if rig.time_us - started_us >= round(frames * 1e6 / camera_hz):
                    frames += 1
                    with self._timed("Render"):
                        raw, truth = rig.capture()
                    if len(in_hand) > _FRAMES_IN_HAND:
                        in_hand.popleft().result()
                    outputs = on_board.submit(self._onboard.process, raw), control.submit(self._track_raw, raw)
                    in_hand.append(scorer.submit(self._score, raw, truth, pilot.flying, *outputs))
                    if not self._scenario.gps:
                        self._on_their_way.append((raw.time_us, outputs[0]))
                    progress(pilot.completed * self._plan.seconds / (self._plan.seconds + _LANDING_S))
                self._step()
            for scoring in in_hand:
                scoring.result()
        self._real_time_factor = (rig.time_us - started_us) / 1e6 / (time.perf_counter() - started)
        while not pilot.done:
            self._step()

    def metrics(self) -> dict[str, Estimate]:
        return {
            **exposure_metrics(self.privacy.exposures),
            **self.navigation.metrics(self._plan.points()),
            "flight_completed": exact(self.pilot.completed),
            "real_time_factor": exact(self._real_time_factor),
        }

    def problems(self) -> list[str]:
        workers = {"anonymized": self._onboard.slam, "raw": self._raw_slam}
        failures = [f"SLAM on {name} frames {worker.failure}." for name, worker in workers.items() if worker.failure]
        drops = [f"The anonymizer dropped {n} frames on {why}." for why, n in self._onboard.drops.items()]
        lost = self.navigation.first_loss() if self.pilot.failure and not self._scenario.gps else None
        return [each for each in (self.pilot.failure, lost) if each] + failures + drops

    def stage_ms(self) -> dict[str, float]:
        return {stage: round(1000 * float(np.median(times)), 1) for stage, times in self._stage_seconds.items()}

    def _step(self) -> None:
        """The clock waits for SLAM where it must, so each pose arrives as late as the autopilot has been told."""
        rig = self._rig
        while self._on_their_way and self._on_their_way[0][0] + _VISION_DELAY_US <= rig.time_us:
            taken_us, coming = self._on_their_way.popleft()
            if (output := coming.result()) and (body := self._odometry.body(taken_us, output.pose)):
                self.pilot.see(taken_us, body)
        rig.step()
        self.pilot.tick(rig.time_us)
        if self.pilot.flying and not self._airborne:
            self._airborne = True
            rig.set_off()

    def _track_raw(self, raw: RawFrame) -> Pose | None:
        with self._timed("SLAM, raw"):
            return self._raw_slam.track(raw)

    def _score(
        self,
        raw: RawFrame,
        truth: Truth,
        flying: bool,
        on_board: Future[OnboardOutput | None],
        raw_pose: Future[Pose | None],
    ) -> None:
        output = on_board.result()
        self.navigation.add(raw.time_us, truth, output.pose if output else None, raw_pose.result())
        if flying:
            self.navigation.flown[raw.time_us] = truth.body.position
        if output is None:
            self.navigation.add_keypoints(raw.time_us, keypoint_retention(raw.images[0], 0 * raw.images[0]))
            self.film.skip()
            return
        anonymized = output.anonymized
        self._stage_seconds["Detect and track"].append(anonymized.detect_seconds)
        self._stage_seconds["Conceal"].append(anonymized.conceal_seconds)
        self._stage_seconds["SLAM, anonymized"].append(output.slam_seconds)
        with self._timed("Score and film"):
            self.privacy.add(raw, anonymized, truth)
            retention = keypoint_retention(raw.images[0], anonymized.frame.images[0])
            self.navigation.add_keypoints(raw.time_us, retention)
            self.film.add(raw, anonymized.frame, retention, sum(seen.mask.sum() for seen in truth.sightings[0]))

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._stage_seconds[stage].append(time.perf_counter() - started)
