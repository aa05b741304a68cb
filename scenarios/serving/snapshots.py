"""A served flight as a stream of snapshots, from which another process renders the camera's frames."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from veilwing.core.clock import FramePacer
from veilwing.core.pose import Pose
from veilwing.hil.flight.plan import LONGEST_FLIGHT_S
from veilwing.scenarios.airsim_server.twin import Twin
from veilwing.scenarios.cast import CastState
from veilwing.scenarios.runner.run_spec import describe_vehicle
from veilwing.sim.collision.monitor import Collision, CollisionMonitor
from veilwing.sim.collision.obstacles import Hull

_AIRBORNE_M, _LANDED_US = 0.1, 3_000_000


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The state of the scene at one camera frame."""

    time_us: int
    body: Pose
    velocity: np.ndarray  # NED
    rates: np.ndarray  # in the body frame
    people: CastState
    imu: np.ndarray


@dataclass(frozen=True)
class FlightEnd:
    """The last message of a served flight."""

    lifted_us: int | None  # None if the vehicle never took off
    collision: Collision | None
    vehicle: str  # as the report describes it
    real_time_factor: float
    problem: str = ""  # why it ended before a landing


class FlightWatcher:
    """Sends a snapshot for each frame while the vehicle is in the air, until it has stood on the ground for 3 s."""

    def __init__(self, twin: Twin, send: Callable[[Snapshot | FlightEnd], None]) -> None:
        self.has_ended = False
        self._twin, self._send, self._scene = twin, send, twin.scene
        self._pacer, self._airborne_us = FramePacer(twin.scenario.camera_hz), 0
        self._lifted_us: int | None = None
        self._lifted_at = time.monotonic()
        self._collisions: CollisionMonitor | None = None

    def update(self, imu: Callable[[], np.ndarray]) -> None:
        """Call it after each step. `imu` returns the samples since it was last called."""
        twin, vehicle = self._twin, self._twin.vehicle
        if self.has_ended:
            return
        if self._lifted_us is not None and twin.scene is not self._scene:
            self.end("The simulation was reset" + (", or PX4 disconnected," if twin.for_px4 else ""))
            return
        is_airborne = vehicle.position[2] < -_AIRBORNE_M
        if is_airborne and self._lifted_us is None:
            self._lifted_us, self._scene, self._lifted_at = twin.time_us, twin.scene, time.monotonic()
            hull = Hull(vehicle.airframe.radius_m)
            self._collisions = CollisionMonitor(twin.scenario.world, twin.scene.cast.people, hull)
        if self._collisions is None or self._lifted_us is None:
            return
        self._collisions.update(twin.time_us, vehicle.position)
        if is_airborne:
            self._airborne_us = twin.time_us
            if self._pacer.take(twin.time_us):
                moving = vehicle.velocity.copy(), vehicle.rates.copy()
                self._send(Snapshot(twin.time_us, vehicle.pose, *moving, twin.scene.cast.state, imu()))
        if self._collisions.collision or twin.time_us > self._airborne_us + _LANDED_US:
            self.end("")
        elif twin.time_us > self._lifted_us + 1e6 * LONGEST_FLIGHT_S:
            self.end(f"The limit of {LONGEST_FLIGHT_S} s was reached")

    def end(self, why: str) -> None:
        """Ends the flight, unless it has ended. `why` begins the report's sentence, if the vehicle was in the air."""
        if not self.has_ended:
            was_flying = why and self._twin.time_us - self._airborne_us < 1e6 / self._twin.scenario.camera_hz
            problem = f"{why} while the vehicle was in the air, which ended the scored flight." if was_flying else ""
            collision = self._collisions.collision if self._collisions else None
            speed = (self._twin.time_us - (self._lifted_us or 0)) / 1e6 / (time.monotonic() - self._lifted_at)
            vehicle = describe_vehicle(self._twin.vehicle.airframe)
            self._send(FlightEnd(self._lifted_us, collision, vehicle, speed, problem))
        self.has_ended = True
