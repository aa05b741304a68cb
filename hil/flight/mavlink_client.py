"""A non-blocking MAVLink client for a PX4 autopilot, which runs on its caller's clock, real or simulated.

An operation that takes time is a `Task`: a generator that the caller advances once after each `poll`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Callable, Iterable, Iterator, Mapping

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from veilwing.core.errors import RigError
from veilwing.core.pose import Pose
from veilwing.core.px4 import (
    FORCE_DISARM,
    OLDEST_VERSION,
    READ_AT_BOOT,
    Link,
    Mode,
    encode_parameter,
    integer_of,
    mode_name,
)
from veilwing.hil.flight.local_position import LocalPosition
from veilwing.hil.flight.pending_reboot import PendingReboot, is_reboot

_SETPOINT_PERIOD_S = 0.04
_RETRY_S = 0.5
_SILENCE_S = 1.5
_PARAMETER_S = 3.0
_SAVE_S = 1.0  # PX4 acknowledges the command to save before it has written
_SLOWEST_LANDING_M_S = 0.3
_STREAM_FIRST_S = 1.0  # PX4 refuses OFFBOARD until setpoints are arriving
_GROUND_SINK_M_S = 0.5
_UNKNOWN = [np.nan] * 21

Task = Iterator[None]


@dataclass(frozen=True, eq=False)
class Setpoint:
    """An OFFBOARD setpoint: north, east, down (m) and yaw (rad), and their first and second derivatives, each (4,).

    A NaN component is not controlled, so the next derivative governs that axis.
    """

    position_yaw: np.ndarray
    speed: np.ndarray = field(default_factory=partial(np.full, 4, np.nan))
    acceleration: np.ndarray = field(default_factory=partial(np.full, 4, np.nan))


class MavlinkClient:
    """The connection to one PX4 autopilot: its latest telemetry, commands, parameters and the setpoint stream."""

    def __init__(self, link: Link, hil_only: bool = False, pending_reboot: PendingReboot | None = None) -> None:
        """With `hil_only`, it refuses to arm an autopilot that is not in HIL mode, whose motors would really turn."""
        # PX4 sends STATUSTEXT only to a ground station. It also takes one for the operator's link in NAV_DLL_ACT, so
        # in a real flight this must be true only while there is an operator.
        self.is_ground_station = False
        self.pending_reboot = pending_reboot or PendingReboot()
        self.vision_resets = 0  # the caller increments it whenever the poses of `send_odometry` get a new origin
        self.odometry_sent_at: float | None = None  # in seconds, on the clock of `now`
        self.now = 0.0  # seconds
        self.timeout_s = 30.0  # the timeout of `until`
        self.parameters: dict[str, int | float] = {}  # as last reported
        self.setpoint_source: Callable[[], Setpoint] | None = None  # streamed while it is set
        self.on_imu: Callable[[Any, float], None] = lambda *_: None  # gets each HIGHRES_IMU, and `now`
        self._link, self._hil_only = link, hil_only
        self._mav = mavlink.MAVLink(link, srcSystem=255, srcComponent=mavlink.MAV_COMP_ID_MISSIONPLANNER)
        self._mav.robust_parsing = True
        self._latest: dict[str, Any] = {}
        self._local = LocalPosition()
        self._accepted: set[int] = set()  # IDs of the commands acknowledged since they were last issued
        self._heard_at = self._located_at = -np.inf
        self._autopilot = (0, 0)  # system and component, once heard from
        self._warnings: list[str] = []
        self._setpoint_due = self._heartbeat_due = 0.0

    def poll(self, time_us: int) -> None:
        """Reads incoming messages, and sends the heartbeat and the setpoint when due. Call it at 25 Hz or more."""
        self.now = time_us / 1e6
        for message in self._mav.parse_buffer(self._link.read()) or []:
            self._receive(message)
        if self.now >= self._heartbeat_due:
            self._heartbeat_due = self.now + 1
            kind = mavlink.MAV_TYPE_GCS if self.is_ground_station else mavlink.MAV_TYPE_ONBOARD_CONTROLLER
            self._mav.heartbeat_send(kind, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE)
        if self.setpoint_source and self.now >= self._setpoint_due:
            self._setpoint_due = self.now + _SETPOINT_PERIOD_S - 1e-6
            self._send(self.setpoint_source())

    @property
    def position_yaw(self) -> np.ndarray:
        """The estimated north, east, down (m) and yaw (rad), shape (4,). Estimator resets are removed while armed."""
        return self._local.position_yaw

    @property
    def coordinates(self) -> tuple[float, float] | None:
        """The estimated latitude and longitude in degrees, or None if the autopilot has sent none for 1.5 s."""
        if self.now - self._located_at > _SILENCE_S:
            return None
        return self._heard("GLOBAL_POSITION_INT", "lat") / 1e7, self._heard("GLOBAL_POSITION_INT", "lon") / 1e7

    @property
    def velocity(self) -> np.ndarray:
        """The estimated NED velocity in m/s, shape (3,)."""
        return self._local.velocity

    @property
    def tilt(self) -> np.ndarray:
        """The estimated roll and pitch in radians, shape (2,)."""
        return self._local.tilt

    @property
    def version(self) -> tuple[int, int, int] | None:
        """PX4's major, minor and patch number. None before `connect`, and for a build that has no version tag."""
        packed = self._heard("AUTOPILOT_VERSION", "flight_sw_version")
        return (packed >> 24, packed >> 16 & 255, packed >> 8 & 255) if packed >> 24 else None

    @property
    def recent_warnings(self) -> str:
        """The last three distinct STATUSTEXT warnings since a wait in `until` last succeeded, as one string."""
        return "; ".join(list(dict.fromkeys(text.strip() for text in reversed(self._warnings)))[2::-1])

    @property
    def mode(self) -> str:
        """The name of the flight mode in the last heartbeat."""
        return mode_name(self._heard("HEARTBEAT", "custom_mode"))

    @property
    def battery(self) -> int | None:
        """The remaining battery charge in per cent, or None if it is unknown."""
        left = getattr(self._latest.get("SYS_STATUS"), "battery_remaining", -1)
        return None if left < 0 else int(left)

    def connected(self) -> bool:
        """Whether a message has arrived from the autopilot in the last 1.5 s."""
        return self.now - self._heard_at <= _SILENCE_S

    def parked(self) -> bool:
        """Whether the autopilot is connected and disarmed."""
        return self.connected() and not self.armed()

    def in_hil(self) -> bool:
        """Whether the last heartbeat reports hardware-in-the-loop mode."""
        return bool(self._heard("HEARTBEAT", "base_mode") & mavlink.MAV_MODE_FLAG_HIL_ENABLED)

    def is_overridden(self) -> bool:
        """Whether the autopilot is not following setpoints: it is in failsafe, silent, disarmed or not in OFFBOARD.

        The caller must then stop the setpoint stream, or PX4 would return to OFFBOARD by itself.
        """
        return self.in_failsafe() or not (self.connected() and self.armed() and self.in_mode(Mode.OFFBOARD))

    def ready(self) -> bool:
        """Whether the pre-arm checks pass in the current flight mode."""
        return bool(self._heard("SYS_STATUS", "onboard_control_sensors_health") & mavlink.MAV_SYS_STATUS_PREARM_CHECK)

    def has_gps(self) -> bool:
        """Whether SYS_STATUS lists a GPS receiver as present. It need not have a fix."""
        return bool(self._heard("SYS_STATUS", "onboard_control_sensors_present") & mavlink.MAV_SYS_STATUS_SENSOR_GPS)

    def armed(self) -> bool:
        """Whether the last heartbeat reports the vehicle as armed."""
        return bool(self._heard("HEARTBEAT", "base_mode") & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)

    def in_mode(self, mode: Mode) -> bool:
        """Whether the last heartbeat reports this flight mode."""
        return bool(self._heard("HEARTBEAT", "custom_mode") == mode.custom_mode)

    def in_failsafe(self) -> bool:
        """Whether the last heartbeat reports an active failsafe (MAV_STATE_CRITICAL)."""
        return bool(self._heard("HEARTBEAT", "system_status") == mavlink.MAV_STATE_CRITICAL)

    def on_ground(self) -> bool:
        """Whether PX4's land detector reports the vehicle as landed."""
        return bool(self._heard("EXTENDED_SYS_STATE", "landed_state") == mavlink.MAV_LANDED_STATE_ON_GROUND)

    def stay_landed(self) -> Setpoint:
        """Returns a setpoint that keeps the vehicle on the ground.

        PX4 takes off for any height setpoint above its estimate, and an estimator reset can move that estimate at any
        time. So this has no height, only a descent rate. It includes north and east, so that PX4 arms only with a valid
        position.
        """
        position_yaw = self.position_yaw * (1, 1, np.nan, 1)
        return Setpoint(position_yaw, np.array([np.nan, np.nan, _GROUND_SINK_M_S, np.nan]))

    def connect(self) -> Task:
        """Waits for the autopilot. Raises RigError if its firmware is too old, or `hil_only` is violated."""
        yield from self.until("answer", self.connected)
        yield from self._read_version()
        if self.version and self.version < OLDEST_VERSION:
            found, needed = (".".join(map(str, each)) for each in (self.version, OLDEST_VERSION))
            raise RigError(f"The autopilot runs PX4 v{found}. Veilwing needs v{needed} or later: update its firmware.")
        if self._hil_only and not self.in_hil():
            raise RigError(
                "The board does not report HIL mode, so its motors could turn. Set SYS_AUTOSTART to 1001 and "
                "SYS_AUTOCONFIG to 1, and reboot it."
            )

    def await_estimate(self) -> Task:
        """Waits for the first position estimate, which a link that is not in Onboard mode sends only on request."""
        stream = mavlink.MAVLINK_MSG_ID_ODOMETRY, 1e6 * _SETPOINT_PERIOD_S
        request = partial(self._order, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, *stream)
        return self.until("send its position", lambda: self._local.time_us is not None, request)

    def next_heartbeat(self) -> Task:
        """Waits for a new heartbeat, after which the mode and the arming state are up to date."""
        last = self._latest.get("HEARTBEAT")
        return self.until("answer", lambda: self._latest.get("HEARTBEAT") is not last)

    def set_parameters(self, values: Mapping[str, int | float]) -> Task:
        """Sets parameters and waits for each echo. Changes that need a reboot are recorded in `pending_reboot`."""
        yield from self.connect()
        yield from self.read_parameters(set(values) & set(READ_AT_BOOT))
        for name, value in values.items():
            yield from self._set_parameter(name, value)

    def read_parameters(self, names: Iterable[str]) -> Task:
        """Reads parameters into `parameters`. Names that get no answer in 3 s, such as unknown ones, are left out."""
        wanted, give_up_at = set(names), self.now + _PARAMETER_S

        def request() -> None:
            for name in wanted - set(self.parameters):
                self._mav.param_request_read_send(*self._autopilot, name.encode(), -1)

        return self.until("answer", lambda: wanted <= set(self.parameters) or self.now > give_up_at, request)

    def enter_offboard(self) -> Task:
        """Streams setpoints for a second, and then switches to OFFBOARD. `setpoint_source` must be set."""
        streamed_at = self.now + _STREAM_FIRST_S
        yield from self.until("take setpoints", lambda: self.now >= streamed_at)
        order = mavlink.MAV_CMD_DO_SET_MODE, 1, *Mode.OFFBOARD.value
        yield from self._have("enter OFFBOARD", lambda: self.in_mode(Mode.OFFBOARD), *order)

    def arm(self) -> Task:
        """Waits for the autopilot and its first position estimate, and arms it unless it is armed already."""
        yield from self.connect()
        yield from self.await_estimate()
        if not self.armed():
            yield from self._have("arm", self.armed, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)

    def stop_motors(self) -> Task:
        """Force-disarms the vehicle, even in the air."""
        request = partial(self._order, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, FORCE_DISARM)
        return self.until("disarm", lambda: not self.armed(), request)

    def enter_land(self) -> Task:
        """Switches to Land mode and stops the setpoint stream, without waiting for touchdown."""
        order = mavlink.MAV_CMD_NAV_LAND, 0, 0, 0, np.nan, np.nan, np.nan, np.nan
        if self.armed():
            yield from self._have("enter Land", lambda: self.in_mode(Mode.LAND) or not self.armed(), *order)
        else:
            self._order(*order)  # the last heartbeat may be a second old
        self.setpoint_source = None

    def land(self) -> Task:
        """Switches to Land mode and waits for touchdown."""
        yield from self.enter_land()
        yield from self.until("land", self.on_ground, longer_s=abs(self.position_yaw[2]) / _SLOWEST_LANDING_M_S)

    def reboot(self) -> Task:
        """Has the autopilot save its parameters, and then asks it to reboot. PX4 SITL cannot."""
        self._order(mavlink.MAV_CMD_PREFLIGHT_STORAGE, 1, -1)
        saved_at = self.now + _SAVE_S
        while self.now < saved_at:
            yield
        self._order(mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN, 1)

    def until(
        self, aim: str, reached: Callable[[], bool], request: Callable[[], None] | None = None, longer_s: float = 0
    ) -> Task:
        """Waits until `reached()` is true, calling `request` every 0.5 s to send or resend a request.

        `reached` should test telemetry, because an acknowledgement does not prove that a command took effect. After
        `patience_s + longer_s` seconds it raises RigError, "The autopilot did not <aim>", with the autopilot's
        warnings.
        """
        give_up_at, ask_at = self.now + self.timeout_s + longer_s, self.now
        while not reached():
            if self.now > give_up_at:
                if not self.connected() and not self.recent_warnings:
                    raise RigError("No autopilot answers on the MAVLink link.")
                raise RigError(
                    f"The autopilot did not {aim}" + (f": {self.recent_warnings}" if self.recent_warnings else ".")
                )
            if request and self.now >= ask_at:
                request()
                ask_at = self.now + _RETRY_S
            yield
        self._warnings = []

    def send_odometry(self, taken_us: int, body: Pose) -> None:
        """Sends the body's pose, in a level z-down frame of any heading, as an ODOMETRY message.

        It is labelled as VIO, because PX4 ignores poses that are labelled as motion capture.
        """
        self.odometry_sent_at = self.now
        self._mav.odometry_send(
            taken_us, mavlink.MAV_FRAME_LOCAL_FRD, mavlink.MAV_FRAME_BODY_FRD, *body.position, body.quaternion,
            *_UNKNOWN[:6], _UNKNOWN, _UNKNOWN, self.vision_resets % 256, mavlink.MAV_ESTIMATOR_TYPE_VIO,
        )  # fmt: skip

    def _have(self, aim: str, shown: Callable[[], bool], command: int, *values: float) -> Task:
        """Sends a command until it is acknowledged, and waits until `shown()` confirms it in telemetry.

        Resending it after the acknowledgement could override a safety pilot.
        """
        self._accepted.discard(command)

        def request() -> None:
            if command not in self._accepted:
                self._order(command, *values)

        return self.until(aim, lambda: command in self._accepted and shown(), request)

    def _read_version(self) -> Task:
        """Requests the firmware version once per boot. Without a reply, the version stays unknown."""
        request = partial(self._order, mavlink.MAV_CMD_REQUEST_AUTOPILOT_CAPABILITIES, 1)  # old releases know this too
        give_up_at = self.now + _PARAMETER_S
        yield from self.until("answer", lambda: "AUTOPILOT_VERSION" in self._latest or self.now > give_up_at, request)
        self._latest.setdefault("AUTOPILOT_VERSION", None)

    def _set_parameter(self, name: str, value: int | float) -> Task:
        whole = isinstance(value, int)
        stored = value if whole else float(np.float32(value))
        kind = mavlink.MAV_PARAM_TYPE_INT32 if whole else mavlink.MAV_PARAM_TYPE_REAL32
        request = partial(self._mav.param_set_send, *self._autopilot, name.encode(), encode_parameter(stored), kind)
        self._note_change(name, stored)  # first, since the answer may be lost
        self.parameters.pop(name, None)  # it may have been changed or rebooted since
        return self.until(f"set {name}", lambda: self.parameters.get(name) == stored, request)

    def _note_change(self, name: str, value: int | float) -> None:
        if name in READ_AT_BOOT and self.parameters.get(name, value) != value:
            self.pending_reboot.add(name, self._local.time_us or 0)

    def _receive(self, message: Any) -> None:
        kind, source = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
        if kind == "HEARTBEAT" and message.autopilot == mavlink.MAV_AUTOPILOT_PX4 and kind not in self._latest:
            self._autopilot = source
        if source != self._autopilot or not any(source):  # pymavlink gives no source for what it does not know
            return
        self._latest[kind], self._heard_at = message, self.now
        if kind == "ODOMETRY":
            self._receive_estimate(message)
        elif kind == "HIGHRES_IMU":
            self.on_imu(message, self.now)
        elif kind == "GLOBAL_POSITION_INT":
            self._located_at = self.now
        elif kind == "PARAM_VALUE":  # PX4 also sends one when another program has changed the value
            whole = message.param_type == mavlink.MAV_PARAM_TYPE_INT32
            value = integer_of(message.param_value) if whole else message.param_value
            self._note_change(message.param_id, value)
            self.parameters[message.param_id] = value
        elif kind == "COMMAND_ACK" and message.result == mavlink.MAV_RESULT_ACCEPTED:
            self._accepted.add(message.command)
        elif kind == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_WARNING:
            start = self._warnings.pop() if message.chunk_seq and self._warnings else ""
            self._warnings = [*self._warnings[-20:], start + message.text]

    def _receive_estimate(self, odometry: Any) -> None:
        rebooted = is_reboot(self._local.time_us or 0, odometry.time_usec)
        if rebooted:  # perhaps into other firmware, or with other parameters
            self._local, self.parameters = LocalPosition(), {}
            self._latest.pop("AUTOPILOT_VERSION", None)
        self.pending_reboot.update(odometry.time_usec, rebooted)
        self._local.update(odometry, self.armed())

    def _heard(self, kind: str, name: str) -> Any:
        return getattr(self._latest.get(kind), name, 0)

    def _order(self, command: int, *values: float) -> None:
        self._mav.command_long_send(*self._autopilot, command, 0, *values, *[0] * (7 - len(values)))

    def _send(self, to: Setpoint) -> None:
        position_yaw = to.position_yaw + self._local.offset
        yaw = (position_yaw[3] + np.pi) % (2 * np.pi) - np.pi
        values = np.array([*position_yaw[:3], *to.speed[:3], *to.acceleration[:3], 0, yaw, to.speed[3]])
        ignored = int(np.isnan(values) @ (1 << np.arange(12)))  # the type mask; bit 9 (FORCE_SET) must stay 0
        self._mav.set_position_target_local_ned_send(
            int(self.now * 1000), *self._autopilot, mavlink.MAV_FRAME_LOCAL_NED, ignored,
            *np.delete(np.where(np.isnan(values), 0, values), 9),
        )  # fmt: skip
