"""Where the autopilot thinks it is: inertial navigation, pulled toward GPS, barometer and compass."""

from __future__ import annotations

import numpy as np

from sim.sensors import EARTH_FIELD_GAUSS, Readings, pressure_at
from sim.vehicle import GRAVITY, STEP_S, turned_by

_HPA_A_METRE = pressure_at(0.5) - pressure_at(-0.5)


class Estimator:
    """A complementary filter with fixed gains. Each gain is the share of an error that one reading mends."""

    def __init__(self) -> None:
        self.position, self.velocity = np.zeros(3), np.zeros(3)
        self.rotation, self.rates = np.eye(3), np.zeros(3)

    def update(self, readings: Readings) -> None:
        self.rates = readings.rates
        self.velocity = self.velocity + STEP_S * (self.rotation @ readings.specific_force + GRAVITY)
        self.position = self.position + STEP_S * self.velocity
        self.rotation = self.rotation @ turned_by(STEP_S * self.rates)
        if readings.field_gauss is not None:
            north, east, _ = self.rotation @ readings.field_gauss
            error = np.angle(complex(*EARTH_FIELD_GAUSS[:2]) / complex(north, east))
            self.rotation = turned_by(np.array([0, 0, 0.01 * error])) @ self.rotation
        if readings.pressure_hpa is not None:
            self.position[2] += 0.003 * (readings.pressure_hpa - pressure_at(self.position[2])) / _HPA_A_METRE
        if readings.gps is not None:
            drift = readings.gps.velocity - self.velocity
            self.position += 0.1 * (readings.gps.from_home - self.position)
            self.velocity += 0.15 * drift
            # A wrong tilt leaks gravity into the velocity, so the drift shows which way it is wrong.
            self.rotation = turned_by(0.0006 * np.cross(-GRAVITY, drift)) @ self.rotation
