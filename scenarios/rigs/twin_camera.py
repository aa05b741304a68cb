"""The twin's stereo camera: frames as a real one delivers them, with their ground truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from veilwing.core.frames import RawFrame
from veilwing.core.pose import Pose
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.scenarios.cast import Cast
from veilwing.scenarios.rigs.person_annotation import PersonAnnotation, annotate_people
from veilwing.scenarios.rigs.rig import FaceAnnotation, GroundTruth, PersonInView
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.people.figure import PosedFigure
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.sensors.camera import StereoRig
from veilwing.sim.sensors.eye_capture import EyeCapture
from veilwing.sim.sensors.optical_flow import Motion


class TwinCamera:
    """Renders a scenario's world and its cast, as they stand."""

    def __init__(self, scenario: Scenario, cast: Cast, rng: np.random.Generator) -> None:
        self.camera = replace(scenario.stereo, readout_s=scenario.sensor.readout_s)  # after rectification
        self.rectifier, self._cast = Rectifier(scenario.frame_calibration), cast
        world = scenario.world.lit(scenario.light)
        self._stereo = StereoRig(self.camera, world, rng, scenario.sensor, scenario.frame_calibration)
        self.device = self._stereo.device
        self._captured: tuple[Sequence[EyeCapture], Sequence[PosedFigure]] = [], []

    def capture(
        self, time_us: int, body: Pose, velocity: np.ndarray, rates: np.ndarray
    ) -> tuple[RawFrame, GroundTruth]:
        """Renders a frame from a vehicle with this NED velocity (m/s) and these body rates (rad/s)."""
        posed = self._cast.posed()
        eyes = self._stereo.capture(body, posed, Motion(velocity, rates, self._cast.motion(posed)), time_us)
        self._captured = eyes, posed
        (left, in_left), (right, in_right) = (self._annotate(eye, posed) for eye in eyes)
        frame = RawFrame(time_us, tuple(eye.image for eye in eyes))
        return frame, GroundTruth(body, eyes[0].pose, [left, right], self._cast.positions, in_left + in_right)

    def person_annotations(self) -> list[list[PersonAnnotation]]:
        """Returns, for each eye of the latest `capture`, the mask, head and joints of everyone in view."""
        eyes, posed = self._captured
        return [annotate_people(eye, posed, self._cast.who) for eye in eyes]

    def close(self) -> None:
        """Releases the renderer."""
        self._stereo.close()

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
    within = labels[y : y + height, x : x + width]
    starts = within[:, 1:][within[:, 1:] != within[:, :-1]]  # of each run along a row, which are few
    return (np.setdiff1d(np.append(within[:, :1], starts), 0).astype(int) - 1).tolist()
