"""The simulation behind the AirSim server: its scene, vehicle and clock."""

from __future__ import annotations

import logging
import socket
import time
from collections.abc import Sequence

import numpy as np

from veilwing.anonymizer.factory import LoadedAnonymizer
from veilwing.core.errors import InputError
from veilwing.core.pose import Pose
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.scenarios.airsim_server.anonymized_cameras import AnonymizedCameras
from veilwing.scenarios.airsim_server.motion import Motion
from veilwing.scenarios.airsim_server.scene import Scene
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.autopilot.autopilot import BuiltInAutopilot
from veilwing.sim.people.portrait import Portrait
from veilwing.sim.px4.lockstep import Lockstep, Px4Autopilot
from veilwing.sim.vehicle.airframe import Airframe, load_airframe
from veilwing.sim.vehicle.drone import Autopilot, Drone, built_in_autopilot
from veilwing.sim.vehicle.multirotor import STEP_S, STEP_US, Multirotor


class Twin:
    """The served simulation. With `for_px4` an external PX4 flies the vehicle, and otherwise the built-in autopilot."""

    px4: Px4Autopilot | None
    px4_link: socket.socket | None
    _motion: Motion
    _built_in: BuiltInAutopilot

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        portraits: Sequence[Portrait] | None,
        for_px4: bool,
        anonymizer: LoadedAnonymizer | None = None,
    ) -> None:
        """With an `anonymizer`, the cameras' pictures go through it."""
        self._anonymizer = anonymizer
        self.scenario, self._seed, self._portraits, self.for_px4 = scenario, seed, portraits, for_px4
        self.time_us, self._epoch_ns = 0, time.time_ns()
        self.pause_at_us: float = np.inf
        self._begin()

    @property
    def paused(self) -> bool:
        """Whether the clock has reached `pause_at_us`."""
        return self.time_us >= self.pause_at_us

    @property
    def stamp_ns(self) -> int:
        """The simulation time as a Unix timestamp in nanoseconds, counted on from the server's start."""
        return self._epoch_ns + 1000 * self.time_us

    @property
    def vehicle(self) -> Multirotor:
        """The vehicle's ground-truth state."""
        return self.drone.vehicle

    @property
    def motion(self) -> Motion:
        """The executor of flight commands. Raises `InputError` when PX4 flies the vehicle."""
        if self.for_px4:
            raise InputError("PX4 flies this vehicle. Command it over MAVLink.")
        return self._motion

    def reset(self) -> None:
        """Rebuilds the scene and the vehicle and disconnects PX4. The clock keeps its time."""
        self.close()
        self._begin()

    def take_px4(self, connection: socket.socket) -> None:
        """Starts a new vehicle flown by the PX4 on this simulator connection."""
        self.px4, self.px4_link = Px4Autopilot(Lockstep(connection)), connection
        self.drone = self._new_drone(self.px4, self.scenario.airframe)

    def put_vehicle(self, pose: Pose) -> None:
        """Teleports the vehicle to a NED pose. Until it flies it stays there, as in AirSim's ComputerVision mode."""
        pose = Pose(np.minimum(pose.position, (np.inf, np.inf, 0)), pose.rotation)  # not underground
        self._teleport(pose)
        self._motion.put_at(pose)

    def step(self) -> None:
        """Advances the clock, the vehicle, the running command and the people by `STEP_US`."""
        self.time_us += STEP_US
        previous_rates, previous_pose = self.vehicle.rates, self.vehicle.pose
        # A parked vehicle skips physics. Once commanded, its autopilot must run, so it is held in place until it flies.
        if self.px4 or not (self.for_px4 or self._motion.is_parked):
            self.drone.step()
            if not self.px4 and self._built_in.would_fall:
                self._teleport(previous_pose)
        if self.px4:
            self._match_motor_count()
        if not self.for_px4:
            self._motion.tick(self.drone.time_us)
        self.angular_acceleration = (self.vehicle.rates - previous_rates) / STEP_S
        self.scene.cast.advance(self.time_us, self.vehicle.position)

    def take_imu(self) -> np.ndarray:
        """Returns the IMU's sample of the last step, on this clock."""
        samples = self.drone.imu.take()[-1:]
        if not len(samples):  # the physics are skipped while the vehicle is parked
            samples = self.drone.sample_imu()
        samples[:, 0] = self.time_us
        return samples

    def close(self) -> None:
        """Releases the renderer, cancels the running command and disconnects PX4."""
        self.scene.close()
        self._motion.cancel()
        if self.px4_link:
            self.px4_link.close()

    def _new_drone(self, autopilot: Autopilot, airframe: Airframe) -> Drone:
        return Drone(autopilot, np.random.default_rng(self._seed), True, self.scenario.navigation, airframe)

    def _match_motor_count(self) -> None:
        """Swaps in the Iris if PX4 spools up only four motors. The simulator link cannot set PX4's parameters."""
        airframe, speeds = self.vehicle.airframe, self.vehicle.rotor_speeds
        if len(speeds) > 4 and not speeds[4:].any() and speeds[:4].min() > 0.1 * airframe.motor.full_speed:
            logging.getLogger("veilwing").warning(
                "PX4 drives 4 motors and %s has %d, so iris flies instead. See `veilwing parameters --help`.",
                *(airframe.name, len(speeds)),
            )
            self.drone.vehicle = Multirotor(load_airframe("iris"))

    def _teleport(self, pose: Pose) -> None:
        vehicle = self.vehicle
        vehicle.position, vehicle.rotation = pose.position, pose.rotation
        vehicle.velocity, vehicle.rates = np.zeros(3), np.zeros(3)
        self._built_in.teleport(pose)

    def _begin(self) -> None:
        self.scene = Scene(self.scenario, self._seed, self._portraits)
        self.scene.cast.start_people(self.time_us)
        baseline_m = self.scene.camera.baseline_m
        self.anonymized = AnonymizedCameras(self._anonymizer, self._seed, baseline_m) if self._anonymizer else None
        self.px4 = self.px4_link = None
        self.angular_acceleration = np.zeros(3)
        self._built_in, link = built_in_autopilot(airframe=self.scenario.airframe)
        self.drone, self._motion = self._new_drone(self._built_in, self.scenario.airframe), Motion(MavlinkClient(link))
        while not self._motion.is_ready:  # scripts expect to fly at once
            self.drone.step()
            self._motion.tick(self.drone.time_us)
