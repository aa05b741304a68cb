"""The interface of a rig, on which a scenario runs, and the ground truth that it provides for scoring."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import cv2
import numpy as np

from veilwing.core.camera import StereoCamera
from veilwing.core.frames import RawFrame
from veilwing.core.imu import imu_rows
from veilwing.core.pose import Pose
from veilwing.core.px4 import Link
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.scenarios.faults import DetectorOutage
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.rigs.person_annotation import PersonAnnotation
from veilwing.sim.collision.monitor import CollisionMonitor
from veilwing.sim.vehicle.drone import Drone


@dataclass(frozen=True, eq=False)
class FaceAnnotation:
    """The visible part of one face, from brow to chin, in one rectified image."""

    person: int  # index into the gallery
    box: tuple[int, int, int, int]  # x0, y0, and one past x1, y1
    mask: np.ndarray  # of the box's size
    points: np.ndarray  # (5, 2): eyes, nose tip, mouth corners
    yaw_deg: float  # between the face's direction and the line to the camera

    @staticmethod
    def of(
        person: int,
        mask: np.ndarray,
        camera: StereoCamera,
        eye: Pose,
        face: np.ndarray,
        gaze: np.ndarray,
        corner: tuple[int, int] = (0, 0),
    ) -> FaceAnnotation:
        """Builds the annotation from a boolean mask whose top left pixel is at `corner` in the image.

        `eye` is the camera's pose, `face` the (5, 3) landmarks and `gaze` the face's unit direction, all in the world
        frame.
        """
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        inside, points = mask[y : y + height, x : x + width].copy(), camera.project(eye.inverse().apply(face))
        x, y = x + corner[0], y + corner[1]
        return FaceAnnotation(person, (x, y, x + width, y + height), inside, points, _yaw_deg(eye, face, gaze))

    @property
    def width(self) -> int:
        """The width of the bounding box, in pixels."""
        return self.box[2] - self.box[0]


@dataclass(frozen=True)
class PersonInView:
    """A person of whom any part is visible in one image."""

    person: int  # index into the gallery
    face_in_image: bool  # whether the face's centre projects into the image, visible or not
    yaw_deg: float  # as in `FaceAnnotation`

    @staticmethod
    def of(person: int, camera: StereoCamera, eye: Pose, face: np.ndarray, gaze: np.ndarray) -> PersonInView:
        """Builds the record from the camera's pose, (5, 3) landmarks and unit face direction, in the world frame."""
        centre = eye.inverse().apply(face.mean(axis=0))
        x, y = camera.project(centre)
        in_image = centre[2] > 0 and 0 <= x < camera.width and 0 <= y < camera.height
        return PersonInView(person, bool(in_image), _yaw_deg(eye, face, gaze))


def _yaw_deg(eye: Pose, face: np.ndarray, gaze: np.ndarray) -> float:
    to_camera = eye.position - face.mean(axis=0)
    return float(np.degrees(np.arccos(np.clip(gaze @ to_camera / np.linalg.norm(to_camera), -1, 1))))


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The true state of the scene at one frame, in the NED world frame. Only scoring may use it."""

    body: Pose
    left_eye: Pose
    sightings: Sequence[Sequence[FaceAnnotation]]  # for each eye
    people: np.ndarray  # (n, 2): each person's north and east, in m
    people_in_view: Sequence[PersonInView] | None = None  # of both eyes; None if the rig labels only faces


@dataclass(frozen=True, eq=False)
class FrameSample:
    """One frame of a flight, with all that scoring it needs."""

    raw: RawFrame  # as the camera delivered it; the scorer gets it rectified
    truth: GroundTruth
    flying: bool
    overtaken: bool = False  # a newer frame arrived first, so the onboard pipeline never gets this one
    outage: DetectorOutage | None = None
    delay_us: int = 0  # from its exposure until it reaches the companion
    bodies: list[list[PersonAnnotation]] | None = None  # ground truth for each eye; None if only faces are labelled
    imu: np.ndarray = field(default_factory=imu_rows)  # the samples since the last frame


class Rig(Protocol):
    """A simulator with an autopilot: a source of frames and ground truth, a MAVLink endpoint and a clock."""

    camera: StereoCamera  # after rectification
    rectifier: Rectifier  # for the frames of `capture`
    link: Link
    drone: Drone | None  # where the physics are the twin's, and in this process
    collisions: CollisionMonitor  # which `step` keeps up to date
    gallery_size: int
    description: dict[str, str]  # what really runs, for the report
    coarser: Mapping[str, str]  # the metrics that its ground truth supports only roughly, each with the reason
    unmeasured: Mapping[str, str]  # and those that it does not support

    @property
    def time_us(self) -> int:
        """The rig's clock, in microseconds."""

    def step(self) -> None:
        """Advances the simulation by one step of a few milliseconds."""

    def start_people(self) -> None:
        """Starts the people's motion. It is called at lift-off, so that the autopilot's start-up time has no effect."""

    def capture(self) -> tuple[RawFrame, GroundTruth]:
        """Renders the stereo frame at the current time, and returns it with its ground truth."""

    def person_annotations(self) -> list[list[PersonAnnotation]] | None:
        """Returns the whole people in each eye of the latest `capture`, or None if the rig labels only faces."""

    def take_imu(self) -> np.ndarray:
        """Returns the IMU's samples since the last call, as the rows of `veilwing.core.imu`."""

    def gallery(self) -> Gallery:
        """Returns unmodified reference pictures of every person who could be in the scene."""

    def close(self) -> None:
        """Releases the rig's renderer and connections."""
