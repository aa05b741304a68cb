"""The controls of a PX4 autopilot over MAVLink, on whatever clock they are ticked with.

What takes time is a `Task`: a generator that yields until the next tick.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Callable, Iterator, Mapping

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from veilwing_core.errors import RigError
from veilwing_core.pose import Pose
from veilwing_core.px4 import Link, Mode, integer_parameter

_SETPOINT_PERIOD_S = 0.04
_RETRY_S = 0.5
_PATIENCE_S = 30.0
_SLOWEST_LANDING_M_S = 0.3
_STREAM_FIRST_S = 1.0  # PX4 refuses OFFBOARD until setpoints are arriving
_FORCE = 21196
_UNKNOWN = [np.nan] * 21

Task = Iterator[None]


@dataclass(frozen=True, eq=False)
class Setpoint:
    """North, east, down and yaw, and their rates of change. NaN leaves a value to the next rate down."""

    place: np.ndarray
    speed: np.ndarray = field(default_factory=partial(np.full, 4, np.nan))
    acceleration: np.ndarray = field(default_factory=partial(np.full, 4, np.nan))


class Controls:
    def __init__(self, link: Link) -> None:
        self.now = 0.0  # seconds
        self.steering: Callable[[], Setpoint] | None = None  # streamed while it is set
        self._link = link
        self._mav = mavlink.MAVLink(link, srcSystem=255, srcComponent=mavlink.MAV_COMP_ID_MISSIONPLANNER)
        self._mav.robust_parsing = True
        self._latest: dict[str, Any] = {}
        self._parameters: dict[str, float] = {}
        self._autopilot = (0, 0)  # system and component, once heard from
        self._complaints: list[str] = []
        self._setpoint_due = self._heartbeat_due = 0.0

    def tick(self, time_us: int) -> None:
        """Call at 25 Hz or more."""
        self.now = time_us / 1e6
        for message in self._mav.parse_buffer(self._link.read()) or []:
            self._receive(message)
        if self.now >= self._heartbeat_due:
            self._heartbeat_due = self.now + 1
            self._mav.heartbeat_send(
                mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE
            )
        if self.steering and self.now >= self._setpoint_due:
            self._setpoint_due = self.now + _SETPOINT_PERIOD_S - 1e-6
            self._send(self.steering())

    @property
    def place(self) -> np.ndarray:
        """North, east, down and yaw, as the autopilot believes."""
        return np.array([*(self._heard("LOCAL_POSITION_NED", axis) for axis in "xyz"), self._heard("ATTITUDE", "yaw")])

    @property
    def velocity(self) -> np.ndarray:
        return np.array([self._heard("LOCAL_POSITION_NED", f"v{axis}") for axis in "xyz"], float)

    @property
    def tilt(self) -> np.ndarray:
        """Roll and pitch."""
        return np.array([self._heard("ATTITUDE", "roll"), self._heard("ATTITUDE", "pitch")], float)

    @property
    def complaint(self) -> str:
        """The autopilot's last few warnings since it last did as it was asked."""
        return "; ".join(list(dict.fromkeys(text.strip() for text in reversed(self._complaints)))[2::-1])

    def ready(self) -> bool:
        """Whether it could be armed in its present mode."""
        return bool(self._heard("SYS_STATUS", "onboard_control_sensors_health") & mavlink.MAV_SYS_STATUS_PREARM_CHECK)

    def armed(self) -> bool:
        return bool(self._heard("HEARTBEAT", "base_mode") & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)

    def in_mode(self, mode: Mode) -> bool:
        return bool(self._heard("HEARTBEAT", "custom_mode") == mode.custom_mode)

    def in_failsafe(self) -> bool:
        return bool(self._heard("HEARTBEAT", "system_status") == mavlink.MAV_STATE_CRITICAL)

    def on_ground(self) -> bool:
        return bool(self._heard("EXTENDED_SYS_STATE", "landed_state") == mavlink.MAV_LANDED_STATE_ON_GROUND)

    def set_parameters(self, values: Mapping[str, int | float]) -> Task:
        yield from self.until("answer", lambda: "HEARTBEAT" in self._latest)
        for name, value in values.items():
            yield from self._set_parameter(name, value)

    def enter_offboard(self) -> Task:
        """`steering` must be set."""
        streamed_at = self.now + _STREAM_FIRST_S
        yield from self.until("take setpoints", lambda: self.now >= streamed_at)
        ask = partial(self._order, mavlink.MAV_CMD_DO_SET_MODE, 1, *Mode.OFFBOARD.value)
        yield from self.until("enter OFFBOARD", lambda: self.in_mode(Mode.OFFBOARD), ask)

    def arm(self) -> Task:
        return self.until("arm", self.armed, partial(self._order, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1))

    def stop_motors(self) -> Task:
        """Even in the air."""
        ask = partial(self._order, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, _FORCE)
        return self.until("disarm", lambda: not self.armed(), ask)

    def land(self) -> Task:
        ask = partial(self._order, mavlink.MAV_CMD_NAV_LAND, 0, 0, 0, *[np.nan] * 4)
        yield from self.until("enter Land", lambda: self.in_mode(Mode.LAND) or not self.armed(), ask)
        self.steering = None
        yield from self.until("land", self.on_ground, longer_s=abs(self.place[2]) / _SLOWEST_LANDING_M_S)

    def until(
        self, aim: str, reached: Callable[[], bool], ask: Callable[[], None] | None = None, longer_s: float = 0
    ) -> Task:
        """Asks again and again until telemetry shows the aim: an accepted command proves nothing.

        Raises RigError in the end, with the autopilot's own reason.
        """
        give_up_at, ask_at = self.now + _PATIENCE_S + longer_s, self.now
        while not reached():
            if self.now > give_up_at:
                if "HEARTBEAT" not in self._latest:
                    raise RigError("No autopilot answers on the MAVLink link.")
                raise RigError(f"The autopilot did not {aim}" + (f": {self.complaint}" if self.complaint else "."))
            if ask and self.now >= ask_at:
                ask()
                ask_at = self.now + _RETRY_S
            yield
        self._complaints = []

    def send_odometry(self, taken_us: int, body: Pose) -> None:
        """The body's pose in a level frame of any heading. PX4 ignores poses that say they are from motion capture."""
        self._mav.odometry_send(
            taken_us, mavlink.MAV_FRAME_LOCAL_FRD, mavlink.MAV_FRAME_BODY_FRD, *body.position, body.quaternion,
            *_UNKNOWN[:6], _UNKNOWN, _UNKNOWN, 0, mavlink.MAV_ESTIMATOR_TYPE_VIO,
        )  # fmt: skip

    def _set_parameter(self, name: str, value: int | float) -> Task:
        whole = isinstance(value, int)
        sent = integer_parameter(int(value)) if whole else float(np.float32(value))
        kind = mavlink.MAV_PARAM_TYPE_INT32 if whole else mavlink.MAV_PARAM_TYPE_REAL32
        ask = partial(self._mav.param_set_send, *self._autopilot, name.encode(), sent, kind)
        return self.until(f"set {name}", lambda: self._parameters.get(name) == sent, ask)

    def _receive(self, message: Any) -> None:
        kind, source = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
        if kind == "HEARTBEAT" and message.autopilot == mavlink.MAV_AUTOPILOT_PX4 and kind not in self._latest:
            self._autopilot = source
        if source != self._autopilot:
            return
        self._latest[kind] = message
        if kind == "PARAM_VALUE":
            self._parameters[message.param_id] = message.param_value
        elif kind == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_WARNING:
            start = self._complaints.pop() if message.chunk_seq and self._complaints else ""
            self._complaints = [*self._complaints[-20:], start + message.text]

    def _heard(self, kind: str, name: str) -> Any:
        return getattr(self._latest.get(kind), name, 0)

    def _order(self, command: int, *values: float) -> None:
        self._mav.command_long_send(*self._autopilot, command, 0, *values, *[0] * (7 - len(values)))

    def _send(self, to: Setpoint) -> None:
        yaw = (to.place[3] + np.pi) % (2 * np.pi) - np.pi
        values = np.array([*to.place[:3], *to.speed[:3], *to.acceleration[:3], 0, yaw, to.speed[3]])
        ignored = int(np.isnan(values) @ (1 << np.arange(12)))  # its bit 9 would ask for a force
        self._mav.set_position_target_local_ned_send(
            int(self.now * 1000), *self._autopilot, mavlink.MAV_FRAME_LOCAL_NED, ignored,
            *np.delete(np.where(np.isnan(values), 0, values), 9),
        )  # fmt: skip
