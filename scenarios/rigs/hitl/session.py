"""A HIL flight: the pilot and the onboard pipeline run on the companion, and the simulator does not wait for them.

Frames and outcomes are kept on disk and scored after landing, so that scoring takes no time from the flight.
"""

from __future__ import annotations

import pickle
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from veilwing.core.clock import FramePacer
from veilwing.core.errors import RigError
from veilwing.core.px4 import Mode
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.flight.plan import LOWEST_TAKEOFF_M
from veilwing.hil.perception.pipeline import OnboardOutput
from veilwing.hil.transport.codec import decode_outcome, packed_steps
from veilwing.hil.transport.messages import Begin, Outcome
from veilwing.scenarios.rigs.hitl.board import Board
from veilwing.scenarios.rigs.hitl.companion import Companion
from veilwing.scenarios.rigs.mode_log import ModeLog
from veilwing.scenarios.rigs.rig import FrameSample, Rig
from veilwing.scenarios.scenario import Scenario
from veilwing.scenarios.scoring.estimates import Estimate, exact
from veilwing.scenarios.scoring.flight_log import FlightLog, FlightOutcome
from veilwing.scenarios.scoring.metric import ScoredFrame
from veilwing.sim.vehicle.multirotor import STEP_US

_LAST_OUTCOME_S = 1.0
_LANDING_S = 120.0

Stage = Callable[[str], Callable[[float], None]]


class HilFlight:
    """The simulator's side of a HIL flight: it streams frames to the companion, and logs what comes back."""

    def __init__(self, scenario: Scenario, rig: Rig, companion: Companion, log: FlightLog) -> None:
        self._scenario, self._rig, self._companion, self._log = scenario, rig, companion, log
        self._board = MavlinkClient(rig.link)  # only for monitoring the autopilot
        self._modes = ModeLog(self._board)
        self._sent_at: dict[int, float] = {}  # by the frame's time
        self._round_trip_s: dict[int, float] = {}  # of those that were answered
        self._failsafe: str | None = None  # the flight mode that the first failsafe switched to
        self._lifted_us: int | None = None

    def fly(self, seed: int, station_flies: bool, scratch: Path, stage: Stage) -> FlightOutcome:
        """Runs the session in real time, spooling frames under `scratch`, and then scores them into the log."""
        scenario, rig, companion = self._scenario, self._rig, self._companion
        steps = None if station_flies else packed_steps(scenario.flight)
        begin = Begin(
            uuid4().hex,
            seed,
            rig.camera,
            scenario.camera_hz,
            bool(scenario.gps),
            steps,
            calibration=rig.rectifier.calibration,
        )
        self._step()
        with TemporaryDirectory(dir=scratch) as spool:
            self._spool, started, started_us = Path(spool), time.monotonic(), rig.time_us
            try:
                companion.begin(begin, self._take)
                self._film(stage("Waiting for the station" if station_flies else "Flying"))
                if max(self._sent_at) not in self._round_trip_s:
                    time.sleep(_LAST_OUTCOME_S)
            finally:
                companion.close()
            rig.step()
            metrics = self._simulator_timing((rig.time_us - started_us) / 1e6 / (time.monotonic() - started))
            self._score(stage("Scoring"))
        progress = companion.progress
        failure = self._why_lost() if companion.lost else progress.failure
        completed = min(progress.completed, 0.99) if companion.lost else progress.completed
        dropouts = ["The link to the companion dropped out, and was taken up again."] if companion.dropped_out else []
        return FlightOutcome(
            {"flight_completed": exact(completed), **metrics},
            failure,
            progress.slam_failure,
            progress.problems + dropouts,
            companion.description,
            self._modes.incidents,
        ).ended_by(rig.collisions.collision, self._lifted_us)

    def _film(self, progress: Callable[[float], None]) -> None:
        """Steps the rig and streams frames until the flight ends. If the companion is lost, waits out the landing."""
        rig, companion, board = self._rig, self._companion, self._board
        pacer, highest_m = FramePacer(self._scenario.camera_hz), 0.0
        while not (companion.progress.done or companion.lost or (rig.collisions.collision and self._sent_at)):
            self._step()
            companion.check()
            if companion.progress.wants_frames and pacer.take(rig.time_us):
                with self._log.timed("Render"):
                    raw, truth = rig.capture()
                highest_m = max(highest_m, -truth.body.position[2])
                self._sent_at[raw.time_us] = time.monotonic()
                companion.send_frame(raw, imu := rig.take_imu())
                sample = FrameSample(raw, truth, companion.progress.flying, bodies=rig.person_annotations(), imu=imu)
                self._keep(f"{raw.time_us}.in", sample)
                progress(companion.progress.completed)
        if not self._sent_at:
            raise RigError(companion.progress.failure or "The companion was lost before the flight began.")
        if companion.progress.completed == 1 and highest_m < LOWEST_TAKEOFF_M / 2:
            raise RigError("The board's outputs never lifted the vehicle. Each HIL_ACT_FUNCn must be motor n.")
        give_up_at = board.now + _LANDING_S
        while companion.lost and board.armed() and board.in_mode(Mode.LAND) and board.now < give_up_at:
            self._step()

    def _step(self) -> None:
        rig, board = self._rig, self._board
        rig.step()
        board.poll(rig.time_us)
        self._modes.update(rig.time_us)
        if board.in_failsafe():
            self._failsafe = self._failsafe or board.mode
        if self._companion.progress.flying and self._lifted_us is None:
            self._lifted_us = rig.time_us
            rig.start_people()

    def _take(self, outcome: Outcome) -> None:
        if outcome.time_us in self._sent_at:
            round_trip_s = time.monotonic() - self._sent_at[outcome.time_us]
            self._keep(f"{outcome.time_us}.out", outcome)
            self._round_trip_s[outcome.time_us] = round_trip_s

    def _score(self, progress: Callable[[float], None]) -> None:
        for number, time_us in enumerate(self._sent_at):
            sample: FrameSample = self._kept(f"{time_us}.in")
            sample = replace(sample, raw=self._rig.rectifier(sample.raw))
            raw_pose = self._log.raw_slam.submit(sample.raw, imu=sample.imu)
            output, latency_us = OnboardOutput(skipped=True), None
            if time_us in self._round_trip_s:
                outcome: Outcome = self._kept(f"{time_us}.out")
                output = decode_outcome(outcome)
                latency_us = outcome.latency_us if output.anonymized else None
            self._log.add(ScoredFrame(sample, output, raw_pose.result(), latency_us))
            progress(number / len(self._sent_at))

    def _simulator_timing(self, real_time_factor: float) -> dict[str, Estimate]:
        times, board = list(self._sent_at), self._rig.link
        assert isinstance(board, Board)
        round_trips_ms = [1000 * seconds for seconds in self._round_trip_s.values()]
        return {
            "round_trip_ms": exact(median(round_trips_ms), len(round_trips_ms)) if round_trips_ms else Estimate(),
            "real_time_factor": exact(real_time_factor),
            "camera_hz": exact((len(times) - 1) * 1e6 / max(times[-1] - times[0], 1), len(times)),
            "late_sensor_rate": exact(board.late_steps * STEP_US / board.time_us, board.time_us // STEP_US),
        }

    def _why_lost(self) -> str:
        seconds = (max(self._round_trip_s, default=min(self._sent_at)) - min(self._sent_at)) / 1e6
        then = f"The autopilot's failsafe went into {self._failsafe}." if self._failsafe else "No failsafe followed."
        return f"The companion was lost {seconds:.1f} s after the camera started. {then}"

    def _keep(self, name: str, thing: object) -> None:
        try:
            (self._spool / name).write_bytes(pickle.dumps(thing))
        except OSError as error:
            raise RigError(f"The session's frames cannot be kept in {self._spool}: {error.strerror}.") from error

    def _kept(self, name: str) -> Any:
        return pickle.loads((self._spool / name).read_bytes())
