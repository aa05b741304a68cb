"""Injection of a scenario's faults, on the rig's clock."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from veilwing.core.errors import InputError
from veilwing.scenarios.evidence.events import Incident
from veilwing.scenarios.faults import DroppedFrames, Fault, GpsLoss, LateFrames, LinkLoss, RotorFailure, Wind
from veilwing.scenarios.rigs.rig import Rig
from veilwing.sim.vehicle.multirotor import STEP_S

_GUST_S = 1.0  # the gusts' correlation time

Kind = TypeVar("Kind", bound=Fault)


class FaultInjector:
    """Applies faults at their times after lift-off. It also wraps the pilot's MAVLink link, so that it can cut it."""

    def __init__(self, faults: Sequence[Fault], rig: Rig, seed: int) -> None:
        if rig.drone is None and any(isinstance(fault, (Wind, GpsLoss, RotorFailure)) for fault in faults):
            raise InputError(
                "Wind, GpsLoss and RotorFailure need the twin's physics. In AirSim, fly with settings-builtin.json."
            )
        failing = max((fault.rotor for fault in faults if isinstance(fault, RotorFailure)), default=0)
        if rig.drone and failing > len((airframe := rig.drone.vehicle.airframe).rotors):
            raise InputError(f"RotorFailure names rotor {failing}, and {airframe.name} has {len(airframe.rotors)}.")
        self.lifted_us: int | None = None
        self.cut_us: int | None = None  # when the link was first lost
        self._faults, self._rig, self._has_gps = faults, rig, bool(rig.drone and rig.drone.has_gps)
        self._gusting, self._dropping = np.random.default_rng([seed, 2]).spawn(2)
        self._gust = np.zeros(2)

    def now(self, kind: type[Kind]) -> Kind | None:
        """Returns the active fault of this type, or None. If several overlap, the last one listed wins."""
        return next(reversed(self._active(kind)), None)

    def unreached_faults(self) -> list[str]:
        """Returns a sentence for each fault whose start time the flight did not reach."""
        seconds = (self._rig.time_us - (self.lifted_us or self._rig.time_us)) / 1e6
        late = [each for each in self._faults if each.at > seconds]
        return [f"The flight ended before {type(each).__name__}, due {each.at:g} s after lift-off." for each in late]

    def incidents(self) -> list[Incident]:
        """Returns the start of each fault that the flight has reached."""
        if self.lifted_us is None:
            return []
        starts = [(self.lifted_us + round(1e6 * each.at), each) for each in self._faults]
        return [Incident("fault", time_us, str(each)) for time_us, each in starts if time_us <= self._rig.time_us]

    def step(self) -> None:
        """Applies the vehicle's faults, and records the first link loss. Call it before each physics step."""
        if self.cut_us is None and self.now(LinkLoss):
            self.cut_us = self._rig.time_us
        if self._faults and (drone := self._rig.drone):
            drone.has_gps = self._has_gps and not self.now(GpsLoss)
            drone.vehicle.wind[:2] = self._air(wind) if (wind := self.now(Wind)) else 0
            drone.vehicle.powered[:] = True
            for failure in self._active(RotorFailure):
                drone.vehicle.powered[failure.rotor - 1] = False

    def frame_delay_us(self) -> int | None:
        """Returns the injected delay for a frame that is captured now, or None if the frame is dropped."""
        if (dropped := self.now(DroppedFrames)) and self._dropping.random() < dropped.share:
            return None
        return round(1e6 * late.delay) if (late := self.now(LateFrames)) else 0

    def write(self, data: bytes) -> None:
        """Sends bytes to the autopilot, or discards them during a `LinkLoss`."""
        if not self.now(LinkLoss):
            self._rig.link.write(data)

    def read(self) -> bytes:
        """Returns the bytes received from the autopilot, or discards them during a `LinkLoss`."""
        data = self._rig.link.read()
        return b"" if self.now(LinkLoss) else data

    def _active(self, kind: type[Kind]) -> list[Kind]:
        if self.lifted_us is None:
            return []
        seconds = (self._rig.time_us - self.lifted_us) / 1e6
        return [each for each in self._faults if isinstance(each, kind) and each.at <= seconds < each.at + each.seconds]

    def _air(self, wind: Wind) -> np.ndarray:
        """Returns the wind's north and east velocity in m/s, and advances the gusts, an Ornstein-Uhlenbeck process."""
        kept, bearing = np.exp(-STEP_S / _GUST_S), np.radians(wind.bearing)
        self._gust = kept * self._gust + np.sqrt(1 - kept**2) * self._gusting.standard_normal(2)
        return wind.gusts * self._gust - wind.speed * np.array([np.cos(bearing), np.sin(bearing)])
