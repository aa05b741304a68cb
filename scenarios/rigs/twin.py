"""The default rig: the built-in simulator (the twin), with the built-in autopilot or with PX4."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from veilwing.core.frames import RawFrame
from veilwing.core.pose import Pose
from veilwing.scenarios.cast import Cast
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.rigs.autopilots import AutopilotConnection, built_in
from veilwing.scenarios.rigs.person_annotation import PersonAnnotation
from veilwing.scenarios.rigs.rig import GroundTruth
from veilwing.scenarios.rigs.twin_camera import TwinCamera
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.collision.monitor import CollisionMonitor
from veilwing.sim.collision.obstacles import Hull
from veilwing.sim.people.portrait import Portrait
from veilwing.sim.vehicle.drone import Drone


class TwinRig:
    """A `Rig` in which the built-in simulator provides the physics, the people and the rendering."""

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        portraits: Sequence[Portrait] | None = None,
        autopilot_connection: AutopilotConnection | None = None,
    ) -> None:
        cast_rng, sensor_rng, camera_rng = np.random.default_rng(seed).spawn(3)
        autopilot_connection = autopilot_connection or built_in(airframe=scenario.airframe)
        self._cast = Cast(scenario, cast_rng, portraits)
        self._vehicle = autopilot_connection.vehicle(sensor_rng, bool(scenario.gps), scenario.navigation)
        self.drone = self._vehicle if isinstance(self._vehicle, Drone) else None
        self._camera = TwinCamera(scenario, self._cast, camera_rng)
        self.camera, self.rectifier = self._camera.camera, self._camera.rectifier
        self.link, self.gallery_size = autopilot_connection.link, len(self._cast.portraits)
        self.description = {
            "sim": "twin",
            "renderer": self._camera.device,
            "autopilot": autopilot_connection.description,
        }
        self.coarser: Mapping[str, str] = {}
        self.unmeasured: Mapping[str, str] = {}
        self.collisions = CollisionMonitor(scenario.world, self._cast.people, Hull(scenario.airframe.radius_m))
        self._poses = deque([(self.time_us, self._vehicle.pose)], maxlen=2)  # the latest two, with their times

    @property
    def time_us(self) -> int:
        """The vehicle's simulation time."""
        return self._vehicle.time_us

    @property
    def pose(self) -> Pose:
        """The vehicle's true pose."""
        return self._vehicle.pose

    @property
    def people(self) -> np.ndarray:
        """The people's true (north, east) positions."""
        return self._cast.positions

    def step(self) -> None:
        """Advances the vehicle by one physics step, and the people to the same time."""
        self._vehicle.step()
        pose = self._vehicle.pose
        if self.time_us > self._poses[-1][0]:
            self._poses.append((self.time_us, pose))
        self._cast.advance(self.time_us, pose.position)
        self.collisions.update(self.time_us, pose.position)

    def start_people(self) -> None:
        """Starts the people's motion from the current time."""
        self._cast.start_people(self.time_us)

    def capture(self) -> tuple[RawFrame, GroundTruth]:
        """Renders a stereo frame as the camera delivers it, and returns it with its ground truth."""
        return self._camera.capture(self.time_us, self._vehicle.pose, *self._motion())

    def person_annotations(self) -> list[list[PersonAnnotation]]:
        """Returns, for each eye of the latest `capture`, the mask, head and joints of everyone in view."""
        return self._camera.person_annotations()

    def take_imu(self) -> np.ndarray:
        """Returns the IMU's samples since the last call."""
        return self._vehicle.imu.take()

    def gallery(self) -> Gallery:
        """Returns the pictures of all portraits."""
        return self._cast.gallery()

    def close(self) -> None:
        """Releases the renderer."""
        self._camera.close()

    def _motion(self) -> tuple[np.ndarray, np.ndarray]:
        """The vehicle's velocity and rates come from its poses, which is all that a HIL session reports of it."""
        (earlier_us, earlier), (now_us, now) = self._poses[0], self._poses[-1]
        per_second = 1e6 / max(now_us - earlier_us, 1)
        turn = cv2.Rodrigues(earlier.rotation.T @ now.rotation)[0].ravel()
        return per_second * (now.position - earlier.position), per_second * turn
