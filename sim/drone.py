"""The quadrotor, its sensors and the built-in autopilot, stepped together behind a MAVLink link."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim.autopilot.autopilot import BuiltInAutopilot
from sim.sensors import read_sensors
from sim.vehicle import STEP_US, Airframe, Quadrotor


@dataclass
class MemoryLink:
    """One end of a byte stream inside this process."""

    incoming: bytearray
    outgoing: bytearray

    def write(self, data: bytes) -> None:
        self.outgoing += data

    def read(self) -> bytes:
        data = bytes(self.incoming)
        self.incoming.clear()
        return data


class Drone:
    def __init__(self, rng: np.random.Generator) -> None:
        self.time_us = 0
        self.vehicle = Quadrotor(Airframe())
        self.link = MemoryLink(bytearray(), bytearray())
        self._autopilot = BuiltInAutopilot(self.vehicle.airframe, MemoryLink(self.link.outgoing, self.link.incoming))
        self._outputs = np.zeros(4)
        self._rng = rng

    def step(self) -> None:
        self.vehicle.step(self._outputs)
        self.time_us += STEP_US
        self._outputs = self._autopilot.step(read_sensors(self.vehicle, self.time_us, self._rng))
