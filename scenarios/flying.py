"""A simulated flight: the pilot and the onboard loop on a rig whose clock waits for them."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from hil.controls import Controls
from hil.flight import FlightPlan
from hil.odometry import Odometry
from hil.onboard import Onboard, OnboardOutput
from hil.pilot import Pilot
from scenarios.rig import Rig, Truth
from scenarios.scenario import Scenario
from scenarios.scoring.estimates import exact
from scenarios.scoring.flight import FlightLog, Flown
from veilwing_core.frames import RawFrame
from veilwing_core.pose import Pose

_LANDING_S = 3.0  # for the progress bar
_FRAMES_IN_HAND = 2
_VISION_DELAY_US = 100_000  # from a frame to its pose


class Flight:
    def __init__(self, scenario: Scenario, rig: Rig, onboard: Onboard, log: FlightLog) -> None:
        self._scenario, self._rig, self._onboard, self._log = scenario, rig, onboard, log
        self._plan = FlightPlan(scenario.flight)
        self._pilot = Pilot(Controls(rig.link), self._plan, None if scenario.gps else _VISION_DELAY_US)
        self._odometry = Odometry(rig.camera.eyes[0])
        self._on_their_way: deque[tuple[int, Future[OnboardOutput | None]]] = deque()  # to the autopilot
        self._airborne = False

    def fly(self, progress: Callable[[float], None]) -> Flown:
        """The camera runs while the pilot wants it. `progress` gets the share that is done.

        While one frame is anonymized and tracked, the one before is scored and the rig renders the next.
        """
        rig, pilot, camera_hz = self._rig, self._pilot, self._scenario.camera_hz
        while not pilot.wants_frames:
            self._step()
        started_us, started = rig.time_us, time.perf_counter()
        frames = 0
        in_hand: deque[Future[None]] = deque()
        with ThreadPoolExecutor(1) as on_board, ThreadPoolExecutor(1) as control, ThreadPoolExecutor(1) as scorer:
            while pilot.wants_frames:
                if rig.time_us - started_us >= round(frames * 1e6 / camera_hz):
                    frames += 1
                    with self._log.timed("Render"):
                        raw, truth = rig.capture()
                    if len(in_hand) > _FRAMES_IN_HAND:
                        in_hand.popleft().result()
                    outputs = on_board.submit(self._onboard.process, raw), control.submit(self._log.track_raw, raw)
                    in_hand.append(scorer.submit(self._score, raw, truth, pilot.flying, *outputs))
                    if not self._scenario.gps:
                        self._on_their_way.append((raw.time_us, outputs[0]))
                    progress(pilot.completed * self._plan.seconds / (self._plan.seconds + _LANDING_S))
                self._step()
            for scoring in in_hand:
                scoring.result()
        real_time_factor = (rig.time_us - started_us) / 1e6 / (time.perf_counter() - started)
        while not pilot.done:
            self._step()
        metrics = {"flight_completed": exact(pilot.completed), "real_time_factor": exact(real_time_factor)}
        return Flown(metrics, pilot.failure, self._onboard.slam_failure, self._onboard.problems())

    def _step(self) -> None:
        """The clock waits for SLAM where it must, so each pose arrives as late as the autopilot has been told."""
        rig = self._rig
        while self._on_their_way and self._on_their_way[0][0] + _VISION_DELAY_US <= rig.time_us:
            taken_us, coming = self._on_their_way.popleft()
            if (output := coming.result()) and (body := self._odometry.body(taken_us, output.pose)):
                self._pilot.see(taken_us, body)
        rig.step()
        self._pilot.tick(rig.time_us)
        if self._pilot.flying and not self._airborne:
            self._airborne = True
            rig.set_off()

    def _score(
        self,
        raw: RawFrame,
        truth: Truth,
        flying: bool,
        on_board: Future[OnboardOutput | None],
        raw_pose: Future[Pose | None],
    ) -> None:
        self._log.add(raw, truth, flying, on_board.result(), raw_pose.result())
