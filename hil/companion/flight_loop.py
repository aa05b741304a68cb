"""The companion's flight control loop, whose thread talks to the autopilot and never blocks on other I/O."""

from __future__ import annotations

import logging
import threading
from typing import Callable

import numpy as np

from veilwing.core.camera import StereoCamera
from veilwing.core.clock import now_us
from veilwing.core.errors import RigError
from veilwing.core.pose import Pose
from veilwing.core.px4 import Link
from veilwing.hil.companion.history import FlightHistory
from veilwing.hil.config import SIMULATOR, OnboardConfig, Point
from veilwing.hil.flight.autopilot_imu import AutopilotImu
from veilwing.hil.flight.command_handler import CommandHandler
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.flight.pending_reboot import PendingReboot
from veilwing.hil.flight.pilot import Pilot
from veilwing.hil.flight.plan import FlightPlan
from veilwing.hil.flight.vision_pose import VisionPose
from veilwing.hil.perception.pipeline import OnboardOutput
from veilwing.hil.transport.messages import Answer, Command, History, Progress, Status

_TICK_S = 0.01
_log = logging.getLogger(__name__)


class FlightLoop:
    """Runs the MAVLink client, operator commands, pose feedback, the station-loss failsafe and a HIL pilot.

    It is thread-safe, and no call waits for the camera or the network.
    """

    def __init__(
        self,
        config: OnboardConfig,
        link: Link,
        send_answer: Callable[[Answer], None],
        pending_reboot: PendingReboot | None = None,
    ) -> None:
        self._config, self._send_answer, self._lock = config, send_answer, threading.Lock()
        self._simulated, self._left_eye = config.camera.source == SIMULATOR, config.camera.left_eye
        self._client = MavlinkClient(link, self._simulated, pending_reboot)
        self._command_handler, self._history = (
            CommandHandler(self._client, config, self._report_answer),
            FlightHistory(),
        )
        self.patrol_points = self._command_handler.patrol_points  # for the station's map
        self._pilot: Pilot | None = None  # in a HIL session
        self._error: str | None = None  # of that pilot
        self._station_us: int | None = None  # when a station was last heard; None if none is being monitored
        self._new_map(config.autopilot.position == "slam")

    def run(self, stopping: threading.Event) -> None:
        """Calls `tick` at about 100 Hz until `stopping` is set."""
        was_connected = False
        while not stopping.wait(_TICK_S):
            self.tick(now_us())
            if was_connected != self._client.connected():
                was_connected = not was_connected
                _log.info("The autopilot %s.", "answers" if was_connected else "has fallen silent")

    def tick(self, time_us: int) -> None:
        """Polls the autopilot, sends due poses, checks for station loss and advances the active command."""
        with self._lock:
            self._client.is_ground_station = self._station_us is not None or self._pilot is not None
            try:
                (self._pilot.tick if self._pilot else self._client.poll)(time_us)
            except RigError as error:
                self._pilot, self._error = None, str(error)
                self._command_handler.release(self._error)
            self._vision_pose.send_due(time_us)
            self._miss_station(time_us)
            self._command_handler.tick()
            if self._client.connected():
                self._history.add_positions(self._command_handler.position, self._slam_position())

    def on_station_message(self, time_us: int) -> None:
        """Records that a station's message has arrived, which restarts the station-loss timeout."""
        self._station_us = time_us

    def command(self, command: Command) -> None:
        """Starts an operator's command, or answers with the reason for refusing it."""
        with self._lock:
            if refusal := self._command_handler.refusal(command) or self._session_refusal(command):
                self._report_answer(Answer(command.order, False, f"Refused on board: {refusal}."))
            else:
                self._history.add_command(command)
                self._take_over(command, "")

    def begin(self, plan: FlightPlan | None, gps: bool, camera: StereoCamera) -> None:
        """Starts a HIL session, with the simulator's camera."""
        with self._lock:
            self._left_eye, self._history, self._command_handler.notice = camera.eyes[0], FlightHistory(), ""
            self._command_handler.release("A HIL session has begun.")
            self._new_map(not gps)
            delay_us, on_loss = self._command_handler.vision_delay_us, self._config.failsafe.offboard_loss_action
            self._pilot, self._error = Pilot(self._client, plan, delay_us, on_loss, camera, self._config.fence), None

    def end(self) -> None:
        """Ends the HIL session and stops streaming setpoints, which in flight triggers the autopilot's failsafe."""
        with self._lock:
            if self._client.setpoint_source and self._client.armed():
                self._command_handler.notice = "The HIL session ended in flight, so the companion stopped steering."
            self._pilot = None
            self._command_handler.release("The HIL session has ended.")

    def on_slam_pose(self, captured_us: int, eye: Pose | None) -> None:
        """Takes the left camera's pose in SLAM's map, or None, for the frame that was captured at `captured_us`."""
        with self._lock:
            self._vision_pose.add(captured_us, eye)

    def observe(self, output: OnboardOutput) -> None:
        """Passes a frame to the policy of a HIL session, if one is steering."""
        with self._lock:
            if self._pilot:
                self._pilot.observe(output)

    def on_imu(self, take: Callable[[np.ndarray], None]) -> None:
        """Has `take` called with each of the autopilot's IMU samples, as a row of `veilwing.core.imu`."""
        self._client.on_imu = AutopilotImu(take)

    def allows_new_map(self, wanted: bool) -> bool:
        """Decides whether SLAM starts a new map now, and resets the pose feedback if so.

        It does if one is `wanted` or the pose feedback is lost, but never while the autopilot flies on SLAM's poses.
        """
        with self._lock:
            by_slam = self._vision_pose.delay_us is not None
            if allowed := (wanted or self._vision_pose.is_lost) and (self._client.parked() or not by_slam):
                self._new_map(by_slam)
            return allowed

    def status(self, problems: list[str]) -> Status:
        """Returns the current telemetry for the station, including the caller's `problems`."""
        with self._lock:
            client, position = self._client, self._command_handler.position
            spoilt = []
            if self._vision_pose.is_lost:
                spoilt.append("SLAM's poses are no longer passed to the autopilot, until it has landed.")
            in_session = self._pilot is not None and not self._pilot.done
            return Status(
                connected=client.connected(),
                hil=client.in_hil(),
                armed=client.armed(),
                mode=client.mode,
                failsafe=client.in_failsafe(),
                battery=client.battery,
                position=(*position, float(np.degrees(client.position_yaw[3]) % 360)),
                speed=float(np.linalg.norm(client.velocity)),
                slam=self._slam_position(),
                doing=self._command_handler.doing or ("a HIL session" if in_session else ""),
                problems=problems + spoilt,
                notice=self._command_handler.notice,
            )

    def history(self) -> History:
        """Returns the command answers and the position tracks of the flight so far."""
        with self._lock:
            return self._history.message()

    def progress(self) -> Progress:
        """Returns the state of the HIL session's pilot, or a message with `error` set if there is no pilot."""
        with self._lock:
            if (pilot := self._pilot) is None:
                return Progress(error=self._error or "The HIL session has ended.")
            state = pilot.wants_frames, pilot.flying, pilot.done, pilot.completed, pilot.failure
            return Progress(*state, problems=list(pilot.problems))

    def _report_answer(self, answer: Answer) -> None:
        self._history.add_answer(answer)
        self._send_answer(answer)

    def _session_refusal(self, command: Command) -> str | None:
        """Returns why a companion set up for HIL may not arm now, or None. A session reboots the board as it starts."""
        if not self._simulated or command.order != "arm":
            return None
        if self._pilot is None or self._pilot.done:
            return "no HIL session is running. Start one with `veilwing run --station-flies`"
        return "the scenario's pilot arms it" if self._pilot.steers else None

    def _slam_position(self) -> Point | None:
        """North, east and height by SLAM, while it tracks."""
        if (position := self._vision_pose.position(round(self._client.now * 1e6))) is None:
            return None
        north, east, down = position.tolist()
        return north, east, float(self._client.position_yaw[2]) + self._command_handler.position[2] - down

    def _new_map(self, by_slam: bool) -> None:
        self._client.vision_resets += 1
        self._command_handler.vision_delay_us = self._config.autopilot.vision_delay_us if by_slam else None
        self._vision_pose = VisionPose(self._client, self._left_eye, self._command_handler.vision_delay_us)

    def _miss_station(self, time_us: int) -> None:
        """Runs the station-loss failsafe, but only while the companion is in control and not a safety pilot."""
        client, failsafe = self._client, self._config.failsafe
        if self._station_us is None or time_us - self._station_us < failsafe.station_lost_s * 1e6:
            return
        self._station_us = None
        if self._command_handler.doing.startswith("land") or not (
            client.setpoint_source or self._command_handler.doing
        ):
            return
        if client.setpoint_source and not client.is_overridden():
            helpless = client.on_ground() or (
                failsafe.station_lost == "return" and not self._command_handler.knows_home
            )
            self._take_over(Command("land" if helpless else failsafe.station_lost), "the station was lost")
        elif self._command_handler.doing:  # a command that had not yet taken effect
            self._command_handler.release("The station was lost.")

    def _take_over(self, command: Command, why: str) -> None:
        if self._pilot:
            self._pilot.hand_over(f"The plan was left for '{command.order}', because {why or 'the station said so'}.")
        self._command_handler.execute(command, why)
