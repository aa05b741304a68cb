"""A policy that follows one person."""

from __future__ import annotations

import numpy as np

from veilwing.core.pose import euler_rotation
from veilwing.hil.control.commands import Velocity
from veilwing.hil.control.observation import Observation, TrackedPerson

_ALPHA, _BETA = 0.4, 0.08  # of the alpha-beta filter on the person's position
_GATE_M, _LOST_S = 1.5, 1.5
_DISTANCE_GAIN, _BEARING_GAIN = 0.9, 1.5  # in 1/s


class Follow:
    """Keeps `distance` metres from the nearest person, facing them, at the height at which it began.

    It stays with that person by their predicted position, since a track may end. Without anyone, it holds.
    """

    def __init__(self, distance: float = 3.0, fastest: float = 2.0) -> None:
        """`fastest` is in m/s."""
        self.distance, self.fastest = distance, fastest
        self._seen_s: float | None = None
        self._target: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)  # north, east, and their rates

    def __call__(self, observation: Observation) -> Velocity:
        """Returns the person's velocity, and a correction of the distance and the heading."""
        heading = euler_rotation(0, 0, observation.attitude[2])[:2, :2]
        if not self._track(observation, heading):
            return Velocity()
        offset = (np.array(self._target[:2]) - observation.position[:2]) @ heading
        distance = max(float(np.hypot(*offset)), 1e-6)
        toward, walking = offset / distance, np.array(self._target[2:]) @ heading
        speed = np.clip(walking @ toward + _DISTANCE_GAIN * (distance - self.distance), -self.fastest, self.fastest)
        forward, right = (speed * toward).tolist()
        return Velocity(forward, right, yaw_rate=_BEARING_GAIN * float(np.arctan2(offset[1], offset[0])))

    def _track(self, observation: Observation, heading: np.ndarray) -> bool:
        """Updates the target, and returns whether there is one."""

        def place_of(person: TrackedPerson) -> np.ndarray:
            return observation.position[:2] + heading @ person.position[:2]

        places, now_s = list(map(place_of, observation.people)), observation.time_s
        if self._seen_s is None or not 0 < now_s - self._seen_s < _LOST_S:  # time restarts with each flight
            self._seen_s = now_s if places else None
            self._target = (*places[0].tolist(), 0.0, 0.0) if places else self._target
            return bool(places)
        elapsed_s, velocity = now_s - self._seen_s, np.array(self._target[2:])
        expected = self._target[:2] + velocity * elapsed_s
        residual = min((place - expected for place in places), key=lambda each: np.hypot(*each), default=None)
        if residual is not None and np.hypot(*residual) < _GATE_M:
            estimate = np.append(expected + _ALPHA * residual, velocity + _BETA * residual / elapsed_s)
            self._seen_s, self._target = now_s, tuple(estimate.tolist())
        return True
