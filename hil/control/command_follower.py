"""Generation of OFFBOARD setpoints from a policy's commands, within the vehicle's limits and the fence."""

from __future__ import annotations

import math

import numpy as np

from veilwing.core.pose import euler_rotation
from veilwing.hil.config import Fence
from veilwing.hil.control.commands import PolicyCommand, Velocity
from veilwing.hil.flight.mavlink_client import MavlinkClient, Setpoint
from veilwing.hil.flight.plan import CLIMB_M_S, FASTEST_M_S, SINK_M_S, GoTo

_ACCELERATION_M_S2, _BRAKING_M_S2 = 3.0, 1.5  # PX4's MPC_ACC_HOR, and half of it, so that a stop never overshoots
_YAW_RAD_S, _YAW_RAD_S2 = 1.5, 4.0
_GAIN = 2.0  # in 1/s, toward a position, a heading or the fence
_LEASH_M = 1.5  # how far the setpoint may lead a vehicle that cannot keep up
_MARGIN_M = 0.15  # inside the fence, for the autopilot's tracking error
_LONGEST_STEP_S = 0.1


class CommandFollower:
    """A setpoint source that integrates the latest `command`, so that a velocity of zero also holds the position."""

    def __init__(self, client: MavlinkClient, start: np.ndarray, origin: np.ndarray, fence: Fence | None) -> None:
        """`start` (north, east, down, yaw) and the fence count from `origin`, the NED take-off point.

        From a start outside the fence, the vehicle can only move toward it.
        """
        self.command: PolicyCommand = Velocity()
        self.position_yaw = start.astype(float)
        self.fenced_s = 0.0  # for how long the fence has slowed or stopped the vehicle
        self._client, self._origin, self._updated_at = client, np.append(origin, 0), client.now
        self._speed = np.zeros(4)
        self._low, self._high = np.full(3, -np.inf), np.full(3, np.inf)
        if fence:
            low, high = np.transpose([fence.north, fence.east, (-fence.height[1], -fence.height[0])])
            margin = np.minimum(_MARGIN_M, (high - low) / 2)
            self._low, self._high = low + margin, high - margin

    @property
    def is_at_rest(self) -> bool:
        """Whether the setpoint has stopped."""
        return not self._speed.any()

    def __call__(self) -> Setpoint:
        """Advances to the client's time, and returns the setpoint with its velocity and acceleration."""
        step_s, self._updated_at = min(self._client.now - self._updated_at, _LONGEST_STEP_S), self._client.now
        wanted, position = self._wanted_speed(), self.position_yaw[:3]
        allowed = wanted[:3].clip(-_approach_speed(position - self._low), _approach_speed(self._high - position))
        self.fenced_s += step_s * (not np.array_equal(allowed, wanted[:3]))
        lead = position + self._origin[:3] - self._client.position_yaw[:3]
        if np.linalg.norm(lead) > _LEASH_M and lead @ allowed > 0:
            allowed = np.zeros(3)
        change = np.append(
            _limited(allowed - self._speed[:3], _ACCELERATION_M_S2 * step_s),
            _limited(wanted[3:] - self._speed[3:], _YAW_RAD_S2 * step_s),
        )
        self.position_yaw = self.position_yaw + (self._speed + change / 2) * step_s
        self._speed = self._speed + change
        return Setpoint(self._origin + self.position_yaw, self._speed, change / max(step_s, 1e-6))

    def _wanted_speed(self) -> np.ndarray:
        command = self.command
        if isinstance(command, GoTo):
            velocity, yaw_rate = self._toward(command)
        else:
            heading = euler_rotation(0, 0, self._client.position_yaw[3])
            velocity, yaw_rate = heading @ (command.forward, command.right, command.down), command.yaw_rate
        vertical = np.clip(velocity[2], -CLIMB_M_S, SINK_M_S)
        return np.array([*_limited(velocity[:2], FASTEST_M_S), vertical, np.clip(yaw_rate, -_YAW_RAD_S, _YAW_RAD_S)])

    def _toward(self, goal: GoTo) -> tuple[np.ndarray, float]:
        *position, yaw = self.position_yaw.tolist()
        way = np.subtract((goal.north, goal.east, position[2] if goal.height is None else -goal.height), position)
        turn = 0.0 if goal.heading is None else math.remainder(math.radians(goal.heading) - yaw, math.tau)
        return _limited(_GAIN * way, min(goal.speed, float(_approach_speed(np.linalg.norm(way))))), _GAIN * turn


def _approach_speed(room_m: np.ndarray | np.floating) -> np.ndarray:
    """The speed from which the setpoint still stops within a distance."""
    room_m = np.maximum(room_m, 0)
    return np.minimum(np.sqrt(2 * _BRAKING_M_S2 * room_m), _GAIN * room_m)


def _limited(vector: np.ndarray, most: float) -> np.ndarray:
    length = math.hypot(*vector)
    return vector if length <= most else vector * (most / length)
