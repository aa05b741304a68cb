"""Faults that a scenario can schedule. Each starts `at` seconds after lift-off, and lasts `seconds` or to the end."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from veilwing.core.errors import InputError, require_within
from veilwing.scenarios.keyword_only import NamedNumbers
from veilwing.sim.vehicle.airframe import MAX_ROTORS


@dataclass(frozen=True, kw_only=True)
class Fault(NamedNumbers):
    """The base class of faults, which are active from `at` seconds after lift-off for `seconds`."""

    at: float = 0.0
    seconds: float = inf

    def __post_init__(self) -> None:
        for name, (low, high) in {"at": (0, 3600), "seconds": (0, inf), **self._limits()}.items():
            require_within(f"{type(self).__name__}'s {name}", getattr(self, name), low, high)

    def __str__(self) -> str:
        return repr(self).replace(", seconds=inf", "")

    def _limits(self) -> dict[str, tuple[float, float]]:
        return {}


@dataclass(frozen=True, kw_only=True)
class Wind(Fault):
    """A steady horizontal wind with optional random gusts."""

    speed: float  # m/s
    bearing: float = 0.0  # where it comes from, in degrees clockwise from north
    gusts: float = 0.0  # one sigma in m/s, along each level axis

    def _limits(self) -> dict[str, tuple[float, float]]:
        return {"speed": (0, 20), "bearing": (-360, 360), "gusts": (0, 10)}


class GpsLoss(Fault):
    """The receiver gives no fix."""


@dataclass(frozen=True, kw_only=True)
class RotorFailure(Fault):
    """A motor loses power, and its rotor runs down. The autopilot is not told."""

    rotor: int = 1  # its place in the vehicle's file, from 1, which is PX4's motor number

    def __post_init__(self) -> None:
        if not isinstance(self.rotor, int):
            raise InputError(f"RotorFailure's rotor is a whole number, not {self.rotor!r}.")
        super().__post_init__()

    def _limits(self) -> dict[str, tuple[float, float]]:
        return {"rotor": (1, MAX_ROTORS)}


@dataclass(frozen=True, kw_only=True)
class DroppedFrames(Fault):
    """The camera loses a random fraction `share` of its frames."""

    share: float = 1.0  # of the frames, at random

    def _limits(self) -> dict[str, tuple[float, float]]:
        return {"share": (0, 1)}


@dataclass(frozen=True, kw_only=True)
class LateFrames(Fault):
    """Frames reach the onboard loop `delay` seconds late. It skips any that a newer frame has overtaken."""

    delay: float

    def _limits(self) -> dict[str, tuple[float, float]]:
        return {"delay": (0, 2)}


@dataclass(frozen=True, kw_only=True)
class DetectorOutage(Fault):
    """The face detector raises an error, or if it is `silent` finds nothing."""

    silent: bool = False


@dataclass(frozen=True, kw_only=True)
class LinkLoss(Fault):
    """The MAVLink link to the autopilot is cut. It must come back, so that the run can observe the landing."""

    seconds: float = 3.0

    def _limits(self) -> dict[str, tuple[float, float]]:
        return {"seconds": (0, 60)}
