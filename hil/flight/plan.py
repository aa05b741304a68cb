"""Flight plans: the steps that a scenario lists, and the smooth path that they make."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from math import atan2, hypot, radians, remainder, tau
from typing import Any, Callable, Sequence, Union

import numpy as np

from veilwing.core.errors import InputError

_CRUISE_M_S, _TURN_RAD_S = 0.7, 0.5
_RAMP_S = 1.5
_MEAN_ACCELERATION_M_S2 = 2.0  # a ramp peaks at pi / 2 of it, near PX4's MPC_ACC_HOR
CLIMB_M_S, SINK_M_S = 2.5, 1.2  # under PX4's limits of 3 and 1.5, so that its controller can still catch up
_YAW_RAD_S, _YAW_RAMP_S = np.radians(45), 0.75  # PX4's MPC_YAWRAUTO_MAX, reached at its MPC_YAWRAUTO_ACC
_YAW_STEP_S = 0.05
_NO_BEARING_M = 1.0  # the bearing to a nearer point changes too fast to follow
_SAMPLES_PER_LEG, _SAMPLE_GAP_M = 400, 0.05
FASTEST_M_S = 12.0  # PX4's MPC_XY_VEL_MAX
LONGEST_FLIGHT_S = 3600
LOWEST_TAKEOFF_M = 0.3


@dataclass(frozen=True)
class Leg:
    """One segment of a trajectory: a path and the time taken to fly it."""

    seconds: float
    path: Callable[[float], np.ndarray]  # north, east, down and yaw, for progress from 0 to 1
    ramp_s: float = _RAMP_S  # with 0, progress is proportional to time

    def at(self, seconds: float) -> np.ndarray:
        """Returns (north, east, down, yaw) at a time into the leg. Speed ramps up and down along half a cosine."""
        ramp = min(self.ramp_s, self.seconds / 2)

        def distance(t: float) -> float:
            return t - ramp / 2 if t >= ramp else (t - ramp / np.pi * np.sin(np.pi * t / ramp)) / 2

        total = self.seconds - ramp
        return self.path(
            distance(seconds) / total if seconds < self.seconds / 2 else 1 - distance(self.seconds - seconds) / total
        )


def _straight(start: np.ndarray, end: np.ndarray, speed: float = _CRUISE_M_S) -> list[Leg]:
    if not np.isfinite(end).all():
        raise InputError("A flight step has a place or heading that is not a finite number.")
    change = end - start
    change[3] = (change[3] + np.pi) % (2 * np.pi) - np.pi
    metres = float(np.linalg.norm(change[:3]))
    vertical_s = max(-change[2] / CLIMB_M_S, change[2] / SINK_M_S)
    seconds = max(metres / min(speed, FASTEST_M_S), vertical_s, abs(change[3]) / _TURN_RAD_S)
    if seconds <= 0.01:
        return []
    ramp_s = max(_RAMP_S, metres / seconds / _MEAN_ACCELERATION_M_S2)
    return [Leg(seconds + ramp_s, lambda progress: start + progress * change, ramp_s)]


def _slewed(yaw: float, wanted: Sequence[float | None]) -> np.ndarray:
    """Returns the yaw, every `_YAW_STEP_S`, that follows `wanted` within the limits of rate and acceleration.

    None keeps the yaw that was last wanted. The result runs on past `wanted` until it has come to rest.
    """
    most, yaws, aim = _YAW_RAD_S * _YAW_STEP_S, [yaw], yaw
    for each in wanted:
        aim = aim if each is None else each
        yaws.append(yaws[-1] + min(max(remainder(aim - yaws[-1], tau), -most), most))
    while abs(left := remainder(aim - yaws[-1], tau)) > 1e-9:
        yaws.append(yaws[-1] + min(max(left, -most), most))
    while len(yaws) > 1 and abs(yaws[-1] - yaws[-2]) < 1e-9:
        yaws.pop()
    if len(yaws) == 1:
        return np.array(yaws)
    width = round(_YAW_RAMP_S / _YAW_STEP_S)  # a moving average turns each step of the rate into a ramp
    return np.convolve(np.pad(yaws, width - 1, mode="edge"), np.full(width, 1 / width), mode="valid")


def _require_positive(step: object, **values: float) -> None:
    for name, value in values.items():
        if not 0 < value < np.inf:
            raise InputError(f"{type(step).__name__} needs a {name} above 0, not {value}.")


@dataclass(frozen=True)
class Takeoff:
    """Climb to `height` metres."""

    height: float

    def legs(self, start: np.ndarray) -> list[Leg]:
        """Returns a vertical climb from `start` (north, east, down, yaw) at 1 m/s."""
        if not LOWEST_TAKEOFF_M <= self.height < np.inf:
            raise InputError(f"Takeoff needs a height of {LOWEST_TAKEOFF_M} m or more, not {self.height}.")
        return _straight(start, np.array([*start[:2], -self.height, start[3]]), speed=1.0)


@dataclass(frozen=True)
class GoTo:
    """Fly straight to a point. Height and heading (degrees clockwise from north) stay unless given."""

    north: float
    east: float
    height: float | None = None
    heading: float | None = None
    speed: float = _CRUISE_M_S

    def legs(self, start: np.ndarray) -> list[Leg]:
        """Returns a straight leg from `start` (north, east, down, yaw), or none if it is already there."""
        height = -start[2] if self.height is None else self.height
        _require_positive(self, speed=self.speed, height=height)
        yaw = start[3] if self.heading is None else np.radians(self.heading)
        return _straight(start, np.array([self.north, self.east, -height, yaw]), self.speed)


@dataclass(frozen=True)
class Waypoint:
    """A waypoint of a mission: fly straight to a point at `speed` m/s, and stay there for `hold` seconds.

    The vehicle yaws as it sets off: towards `facing` (north, east) all the way, else to `heading` (degrees clockwise
    from north), else towards the point.
    """

    north: float
    east: float
    height: float
    speed: float
    hold: float = 0.0
    heading: float | None = None
    facing: tuple[float, float] | None = None

    def legs(self, start: np.ndarray) -> list[Leg]:
        """Returns a leg from `start` (north, east, down, yaw) until both place and yaw are reached, then the hold."""
        _require_positive(self, speed=self.speed, height=self.height)
        end = np.array([self.north, self.east, -self.height, start[3]])
        (travel,) = _straight(start, end, self.speed) or [Leg(_YAW_STEP_S, lambda _: start)]
        if travel.seconds > LONGEST_FLIGHT_S:  # too long to sample, and no flight accepts it
            return [travel]
        yaws = _slewed(start[3], self._wanted_yaws(travel))
        times = _YAW_STEP_S * np.arange(len(yaws))
        seconds = max(travel.seconds, times[-1])

        def path(progress: float) -> np.ndarray:
            now = progress * seconds
            return np.append(travel.at(min(now, travel.seconds))[:3], np.interp(now, times, yaws))

        return [Leg(seconds, path, ramp_s=0), *(Hover(self.hold).legs(path(1)) if self.hold else [])]

    def _wanted_yaws(self, travel: Leg) -> list[float | None]:
        def bearing(position: np.ndarray, to: tuple[float, float]) -> float | None:
            north, east = to[0] - position[0], to[1] - position[1]
            return atan2(east, north) if hypot(north, east) > _NO_BEARING_M else None

        if self.facing is not None:
            times = np.arange(0, travel.seconds, _YAW_STEP_S) + _YAW_RAMP_S / 2  # ahead by the lag of `_slewed`
            return [bearing(travel.at(min(time, travel.seconds)), self.facing) for time in times.tolist()]
        return [bearing(travel.path(0), (self.north, self.east)) if self.heading is None else radians(self.heading)]


@dataclass(frozen=True)
class Hover:
    """Hold position and heading for `seconds`."""

    seconds: float

    def legs(self, start: np.ndarray) -> list[Leg]:
        """Returns one leg that stays at `start` (north, east, down, yaw)."""
        _require_positive(self, duration=self.seconds)
        return [Leg(self.seconds, lambda _: start)]


@dataclass(frozen=True)
class Turn:
    """Turn on the spot, clockwise for positive `degrees`, at up to `rate` degrees a second."""

    degrees: float
    rate: float = 30.0

    def legs(self, start: np.ndarray) -> list[Leg]:
        """Returns one leg that changes only the yaw of `start` (north, east, down, yaw)."""
        _require_positive(self, turn=abs(self.degrees), rate=self.rate)
        change = np.array([0, 0, 0, np.radians(self.degrees)])
        return [Leg(abs(self.degrees) / self.rate + _RAMP_S, lambda progress: start + progress * change)]


@dataclass(frozen=True)
class Orbit:
    """Join the circle at its nearest point, then go once around it clockwise, facing its centre."""

    center: tuple[float, float]
    radius: float
    seconds: float

    def legs(self, start: np.ndarray) -> list[Leg]:
        """Returns the approach from `start` (north, east, down, yaw) and the circle, at constant height."""
        _require_positive(self, radius=self.radius, duration=self.seconds)
        north, east = self.center
        facing = np.arctan2(east - start[1], north - start[0])
        facing += 2 * np.pi * round((start[3] - facing) / (2 * np.pi))

        def path(progress: float) -> np.ndarray:
            yaw = facing + 2 * np.pi * progress
            return np.array([north - self.radius * np.cos(yaw), east - self.radius * np.sin(yaw), start[2], yaw])

        return [*_straight(start, path(0)), Leg(self.seconds, path)]


@dataclass(frozen=True)
class Control:
    """Let `policy` steer for `seconds`. It takes each frame's `Observation`, and returns a `Velocity` or a `GoTo`."""

    policy: Callable[[Any], object]
    seconds: float

    def legs(self, start: np.ndarray) -> list[Leg]:
        """Returns a hover at `start` (north, east, down, yaw), since the path is not known before the flight."""
        if not callable(self.policy) or isinstance(self.policy, type):
            raise InputError("Control takes the policy first: a function, without calling it, or an object to call.")
        _require_positive(self, duration=self.seconds)
        return [Leg(self.seconds, lambda _: start)]


@dataclass(frozen=True)
class Land:
    """Hand over to the autopilot's Land mode."""

    def legs(self, start: np.ndarray) -> list[Leg]:
        """Returns no legs, because the autopilot flies the landing."""
        return []


Step = Union[Takeoff, GoTo, Waypoint, Hover, Turn, Orbit, Control, Land]


class Route:
    """A sequence of steps as a time-parameterized trajectory. `start` is north, east, down (m) and yaw (rad)."""

    def __init__(self, steps: Sequence[Step], start: np.ndarray) -> None:
        self._legs: list[Leg] = []
        self._end = start
        for step in steps:
            try:
                self._legs += step.legs(self._end)
            except (TypeError, ValueError):
                raise InputError(f"{type(step).__name__} takes numbers, unlike {step}.") from None
            self._end = self._legs[-1].path(1) if self._legs else start
        self._times = np.cumsum([0.0, *(leg.seconds for leg in self._legs)]).tolist()  # each leg's start, then the end
        self.seconds: float = self._times[-1]

    def at(self, seconds: float) -> np.ndarray:
        """Returns the setpoint (north, east, down, yaw) at a time since the start, clamped to the route's ends."""
        number = bisect_left(self._times, seconds, lo=1) - 1
        return self._legs[number].at(max(seconds - self._times[number], 0)) if number < len(self._legs) else self._end


class FlightPlan(Route):
    """A whole flight, from the origin and facing north."""

    def __init__(self, steps: Sequence[Step]) -> None:
        ends = [type(step) for step in steps if isinstance(step, (Takeoff, Land))]
        if ends != [Takeoff, Land] or not isinstance(steps[0], Takeoff) or not isinstance(steps[-1], Land):
            raise InputError("A flight starts with one Takeoff(height) and ends with one Land().")
        super().__init__(steps, np.zeros(4))
        self.steps, self.has_policy = steps, any(isinstance(step, Control) for step in steps)
        if not 0 < self.seconds <= LONGEST_FLIGHT_S:
            raise InputError(
                f"A flight lasts up to {LONGEST_FLIGHT_S} s, and this one would last {self.seconds:.0f} s."
            )

    def points(self) -> np.ndarray:
        """Returns (n, 3) NED samples of the whole path, landing included, at most 5 cm apart."""
        last = self.at(self.seconds)
        legs = self._legs + _straight(last, last * (1, 1, 0, 1))
        return np.concatenate([_samples(leg) for leg in legs])


def _samples(leg: Leg) -> np.ndarray:
    coarse = np.array([leg.path(progress)[:3] for progress in np.linspace(0, 1, _SAMPLES_PER_LEG)])
    parts = max(1, int(np.ceil(np.linalg.norm(np.diff(coarse, axis=0), axis=1).max() / _SAMPLE_GAP_M)))
    return np.vstack([np.linspace(coarse[:-1], coarse[1:], parts, endpoint=False, axis=1).reshape(-1, 3), coarse[-1]])
