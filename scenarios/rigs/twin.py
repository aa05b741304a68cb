"""The default rig: the built-in simulator (the twin), with the built-in autopilot or with PX4."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from veilwing.core.frames import RawFrame
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.scenarios.cast import Cast
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.rigs.autopilots import AutopilotConnection, built_in
from veilwing.scenarios.rigs.person_annotation import PersonAnnotation, annotate_people
from veilwing.scenarios.rigs.rig import FaceAnnotation, GroundTruth, PersonInView
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.collision.monitor import CollisionMonitor
from veilwing.sim.collision.obstacles import Hull
from veilwing.sim.people.figure import PosedFigure
from veilwing.sim.people.portrait import Portrait
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.sensors.camera import StereoRig
from veilwing.sim.sensors.eye_capture import EyeCapture
from veilwing.sim.sensors.optical_flow import Motion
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
        self.camera = replace(scenario.stereo, readout_s=scenario.sensor.readout_s)
        self.link, self.gallery_size = autopilot_connection.link, len(self._cast.portraits)
        self.rectifier, world = Rectifier(scenario.frame_calibration), scenario.world.lit(scenario.light)
        self._stereo = StereoRig(self.camera, world, camera_rng, scenario.sensor, scenario.frame_calibration)
        self.description = {
            "sim": "twin",
            "renderer": self._stereo.device,
            "autopilot": autopilot_connection.description,
        }
        self.coarser: Mapping[str, str] = {}
        self.unmeasured: Mapping[str, str] = {}
        self.collisions = CollisionMonitor(scenario.world, self._cast.people, Hull(scenario.airframe.radius_m))
        self._captured: tuple[Sequence[EyeCapture], Sequence[PosedFigure]] = [], []
        self._poses = deque([(self.time_us, self._vehicle.pose)], maxlen=2)  # the latest two, with their times

    @property
    def time_us(self) -> int:
        """The vehicle's simulation time."""
        return self._vehicle.time_us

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
        posed, body = self._cast.posed(), self._vehicle.pose
        eyes = self._stereo.capture(body, posed, self._motion(posed), self.time_us)
        self._captured = eyes, posed
        (left, in_left), (right, in_right) = (self._annotate(eye, posed) for eye in eyes)
        frame = RawFrame(self.time_us, tuple(eye.image for eye in eyes))
        return frame, GroundTruth(body, eyes[0].pose, [left, right], self._cast.positions, in_left + in_right)

    def person_annotations(self) -> list[list[PersonAnnotation]]:
        """Returns, for each eye of the latest `capture`, the mask, head and joints of everyone in view."""
        eyes, posed = self._captured
        return [annotate_people(eye, posed, self._cast.who) for eye in eyes]

    def gallery(self) -> Gallery:
        """Returns the pictures of all portraits."""
        return self._cast.gallery()

    def close(self) -> None:
        """Releases the renderer."""
        self._stereo.close()

    def _motion(self, posed: Sequence[PosedFigure]) -> Motion:
        """The vehicle's motion comes from its poses, which is all that a HIL session reports of it."""
        (earlier_us, earlier), (now_us, now) = self._poses[0], self._poses[-1]
        per_second = 1e6 / max(now_us - earlier_us, 1)
        turn = cv2.Rodrigues(earlier.rotation.T @ now.rotation)[0].ravel()
        return Motion(per_second * (now.position - earlier.position), per_second * turn, self._cast.motion(posed))

    def _annotate(
        self, eye: EyeCapture, posed: Sequence[PosedFigure]
    ) -> tuple[list[FaceAnnotation], list[PersonInView]]:
        labels = eye.labels(Part.FACE)
        faces = labels.person * (labels.part >= Part.FACE.value)
        sightings, in_view = [], []
        for n in _indices_in(eye.rendered_person):
            seen = self.camera, eye.pose, posed[n].five_points, posed[n].gaze
            in_view.append(PersonInView.of(self._cast.who[n], *seen))
            if (mask := faces == n + 1).any():
                face = FaceAnnotation.of(self._cast.who[n], mask, *seen, corner=labels.corner)
                sightings.append(replace(face, points=eye.skewed(face.points)))
        return sightings, in_view


def _indices_in(labels: np.ndarray) -> list[int]:
    """The indices of the people who have a pixel in a map of `View.person`."""
    x, y, width, height = cv2.boundingRect(labels)
    counts = cv2.calcHist([labels[y : y + height, x : x + width]], [0], None, [256], [0, 256]) if width else np.zeros(1)
    return np.flatnonzero(counts.ravel()[1:]).tolist()
