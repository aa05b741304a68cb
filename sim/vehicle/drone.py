"""The multirotor, its sensors and an autopilot, stepped together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from veilwing.core.imu import ImuBuffer, imu_rows
from veilwing.core.pose import Pose
from veilwing.core.px4 import Parameters
from veilwing.sim.autopilot.autopilot import BuiltInAutopilot
from veilwing.sim.sensors.error_models import RTK_GPS, NavigationErrors
from veilwing.sim.sensors.navigation import NavigationSensors, Readings
from veilwing.sim.vehicle.airframe import Airframe, load_airframe
from veilwing.sim.vehicle.multirotor import STEP_US, Multirotor


@dataclass
class MemoryLink:
    """One end of a byte stream inside this process."""

    incoming: bytearray
    outgoing: bytearray

    def write(self, data: bytes) -> None:
        """Queues bytes for the other end."""
        self.outgoing += data

    def read(self) -> bytes:
        """Returns all bytes received since the last call, without blocking."""
        data = bytes(self.incoming)
        self.incoming.clear()
        return data


class Autopilot(Protocol):
    """The interface between the simulated vehicle and a flight controller."""

    def sense(self, readings: Readings) -> None:
        """Passes one step's sensor readings to the autopilot."""

    def outputs(self) -> np.ndarray:
        """Returns the throttles of `MAX_ROTORS` channels, from 0 to 1, computed from the last readings."""


def built_in_autopilot(
    parameters: Parameters | None = None, airframe: Airframe | None = None
) -> tuple[BuiltInAutopilot, MemoryLink]:
    """Boots a built-in autopilot for `airframe` or the default one. Returns it and the client's end of its link."""
    link = MemoryLink(bytearray(), bytearray())
    its_end = MemoryLink(link.outgoing, link.incoming)
    return BuiltInAutopilot(airframe or load_airframe(), its_end, parameters or {}), link


class Drone:
    """A multirotor and its sensors in closed loop with an autopilot."""

    def __init__(
        self,
        autopilot: Autopilot,
        rng: np.random.Generator,
        gps: bool = True,
        errors: NavigationErrors = RTK_GPS,
        airframe: Airframe | None = None,
    ) -> None:
        self.time_us = 0
        self.vehicle = Multirotor(airframe or load_airframe())
        self.has_gps = gps
        self._autopilot, self._sensors = autopilot, NavigationSensors(errors, rng)
        self.readings = self._sensors.read(self.vehicle, 0)  # the latest of each sensor
        self.imu = ImuBuffer()

    @property
    def pose(self) -> Pose:
        """The ground-truth pose, from the FRD body frame to NED."""
        return self.vehicle.pose

    def sample_imu(self) -> np.ndarray:
        """Reads the IMU without a step, and returns that one row of `veilwing.core.imu`."""
        now = self._sensors.read(self.vehicle, self.time_us)
        return imu_rows((self.time_us, *now.specific_force, *now.rates))

    def step(self) -> None:
        """Advances the dynamics by `STEP_US` under the autopilot's outputs, then sends it new sensor readings."""
        self.vehicle.step(self._autopilot.outputs())
        self.time_us += STEP_US
        now = self._sensors.read(self.vehicle, self.time_us)
        self.imu.append((self.time_us, *now.specific_force.tolist(), *now.rates.tolist()))
        self._autopilot.sense(now if self.has_gps else replace(now, gps=None))
        self.readings = replace(self.readings, **{name: each for name, each in vars(now).items() if each is not None})
