"""The pilot: flies a plan in OFFBOARD over MAVLink, on whatever clock it is ticked with."""

from __future__ import annotations

from typing import Any, Callable, Iterator

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from hil.flight import FlightPlan
from veilwing_core.errors import RigError
from veilwing_core.px4 import LAND_ON_LOSS, OFFBOARD_LOSS_ACTION, Link, Mode, integer_parameter

_SETPOINT_PERIOD_S = 0.04
_RETRY_S = 0.5
_PATIENCE_S = 30.0
_SLOWEST_LANDING_M_S = 0.3
_STREAM_FIRST_S = 1.0  # PX4 refuses OFFBOARD until setpoints are arriving
_LIFT_OFF_AT_S, _LIFTED_M = 0.7, 0.1


class Pilot:
    def __init__(self, link: Link, plan: FlightPlan) -> None:
        self.flying = False  # from lift-off until touchdown
        self.done = False
        self._link, self._plan = link, plan
        self._mav = mavlink.MAVLink(link, srcSystem=255, srcComponent=mavlink.MAV_COMP_ID_MISSIONPLANNER)
        self._mav.robust_parsing = True
        self._latest: dict[str, Any] = {}
        self._autopilot = (0, 0)  # system and component, once heard from
        self._complaint = ""
        self._now = self._setpoint_due = self._heartbeat_due = self._waits_at_s = 0.0
        self._plan_starts_at: float | None = None  # None while nothing is streamed
        self._script = self._fly()

    def tick(self, time_us: int) -> None:
        """Call at 25 Hz or more. Raises RigError, with the autopilot's own reason, if it will not fly."""
        self._now = time_us / 1e6
        for message in self._mav.parse_buffer(self._link.read()) or []:
            self._receive(message)
        next(self._script, None)
        if self._now >= self._heartbeat_due:
            self._heartbeat_due = self._now + 1
            self._mav.heartbeat_send(
                mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE
            )
        if self._plan_starts_at is not None and self._now >= self._setpoint_due:
            self._setpoint_due = self._now + _SETPOINT_PERIOD_S - 1e-6
            self._send_setpoint(max(self._now - self._plan_starts_at, self._waits_at_s))

    def _fly(self) -> Iterator[None]:
        yield from self._until("get ready", self._ready)
        # By default a lost stream ends in Position mode, which without sticks drifts as it sinks.
        yield from self._until("set its failsafe", self._lands_on_loss, self._ask_to_land_on_loss)
        self._plan_starts_at = np.inf
        streamed_at = self._now + _STREAM_FIRST_S
        yield from self._until("take setpoints", lambda: self._now >= streamed_at)
        to_offboard = self._order(mavlink.MAV_CMD_DO_SET_MODE, 1, *Mode.OFFBOARD.value)
        yield from self._until("enter OFFBOARD", lambda: self._in(Mode.OFFBOARD), to_offboard)
        yield from self._until("arm", self._armed, self._order(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1))
        # Spooling up takes seconds, so the plan waits early in its climb until the vehicle rises.
        self._waits_at_s, ground = _LIFT_OFF_AT_S, self._down()
        yield from self._until("lift off", lambda: self._down() < ground - _LIFTED_M)
        self._plan_starts_at = starts_at = self._now - _LIFT_OFF_AT_S
        self.flying = True
        while self._now < starts_at + self._plan.seconds:
            if not (self._armed() and self._in(Mode.OFFBOARD)):
                raise self._refusal("stay in OFFBOARD")
            yield
        to_land = self._order(mavlink.MAV_CMD_NAV_LAND, 0, 0, 0, *[np.nan] * 4)
        yield from self._until("enter Land", lambda: self._in(Mode.LAND) or not self._armed(), to_land)
        self._plan_starts_at = None
        descent_s = -self._plan.at(self._plan.seconds)[2] / _SLOWEST_LANDING_M_S
        yield from self._until("land", self._on_ground, patience_s=_PATIENCE_S + descent_s)
        self.flying = False
        yield from self._until("disarm", lambda: not self._armed())
        self.done = True

    def _until(
        self,
        aim: str,
        reached: Callable[[], bool],
        ask: Callable[[], None] | None = None,
        patience_s: float = _PATIENCE_S,
    ) -> Iterator[None]:
        """Asks again and again until telemetry shows the aim: an accepted command proves nothing."""
        give_up_at, ask_at = self._now + patience_s, self._now
        while not reached():
            if self._now > give_up_at:
                raise self._refusal(aim)
            if ask and self._now >= ask_at:
                ask()
                ask_at = self._now + _RETRY_S
            yield
        self._complaint = ""

    def _refusal(self, aim: str) -> RigError:
        if "HEARTBEAT" not in self._latest:
            return RigError("No autopilot answers on the MAVLink link.")
        return RigError(f"The autopilot did not {aim}" + (f": {self._complaint.strip()}" if self._complaint else "."))

    def _receive(self, message: Any) -> None:
        kind, source = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
        if kind == "HEARTBEAT" and message.autopilot == mavlink.MAV_AUTOPILOT_PX4 and kind not in self._latest:
            self._autopilot = source
        if source != self._autopilot or (kind == "PARAM_VALUE" and message.param_id != OFFBOARD_LOSS_ACTION):
            return
        self._latest[kind] = message
        if kind == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_WARNING:
            self._complaint = (self._complaint if message.chunk_seq else "") + message.text

    def _heard(self, kind: str, field: str) -> Any:
        return getattr(self._latest.get(kind), field, 0)

    def _ready(self) -> bool:
        return bool(self._heard("SYS_STATUS", "onboard_control_sensors_health") & mavlink.MAV_SYS_STATUS_PREARM_CHECK)

    def _armed(self) -> bool:
        return bool(self._heard("HEARTBEAT", "base_mode") & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)

    def _in(self, mode: Mode) -> bool:
        return bool(self._heard("HEARTBEAT", "custom_mode") == mode.custom_mode)

    def _down(self) -> float:
        return float(self._heard("LOCAL_POSITION_NED", "z"))

    def _on_ground(self) -> bool:
        return bool(self._heard("EXTENDED_SYS_STATE", "landed_state") == mavlink.MAV_LANDED_STATE_ON_GROUND)

    def _lands_on_loss(self) -> bool:
        return bool(self._heard("PARAM_VALUE", "param_value") == integer_parameter(LAND_ON_LOSS))

    def _ask_to_land_on_loss(self) -> None:
        value = integer_parameter(LAND_ON_LOSS)
        self._mav.param_set_send(*self._autopilot, OFFBOARD_LOSS_ACTION.encode(), value, mavlink.MAV_PARAM_TYPE_INT32)

    def _order(self, command: int, *values: float) -> Callable[[], None]:
        return lambda: self._mav.command_long_send(*self._autopilot, command, 0, *values, *[0] * (7 - len(values)))

    def _send_setpoint(self, seconds: float) -> None:
        """Position and yaw, with their rates of change as feed-forward."""
        step = 0.05
        before, now, after = (self._plan.at(seconds + offset) for offset in (-step, 0, step))
        speed, acceleration = (after - before) / (2 * step), (after - 2 * now + before) / step**2
        yaw = (now[3] + np.pi) % (2 * np.pi) - np.pi
        self._mav.set_position_target_local_ned_send(
            int(self._now * 1000), *self._autopilot, mavlink.MAV_FRAME_LOCAL_NED, 0,
            *now[:3], *speed[:3], *acceleration[:3], yaw, speed[3],
        )  # fmt: skip
