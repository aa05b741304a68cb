"""A cast on AirSim's stage: spawning its people, moving them, and finding their faces in segmentation pictures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from anonymizer.crop import Crop
from anonymizer.privacy.recognisers import FacePicture
from scenarios.cast import Cast
from scenarios.rig import Sighting
from sim.airsim.assets import PIECES, PREFIX, person_asset, piece_poses
from sim.airsim.client import AirSim, Picture
from sim.airsim.settings import EYES
from sim.airsim.structs import TO_OPENCV, ImageType
from sim.people.skeleton import Stance
from sim.people.walking import Person
from veilwing_core.camera import StereoCamera
from veilwing_core.errors import RigError
from veilwing_core.pose import Pose

PEOPLE = f"{PREFIX}Person_"
_PARKED = Pose(np.array([0, 0, 50.0]), np.eye(3))  # under the ground
_FACING_BACK = np.diag([-1.0, -1, 1])
_NEAR_M, _WHOLE_M = 0.6, 1.8  # from the camera, for a face and for a whole actor
# An average adult's eyes, nose tip and mouth corners, and the corners of brow to chin, from the top of the head.
_FIVE_POINTS = np.array(
    [(0.09, 0.031, 0.115), (0.09, -0.031, 0.115), (0.12, 0, 0.15), (0.1, 0.025, 0.185), (0.1, -0.025, 0.185)]
)
_FACE_BOX = np.array([(x, y, z) for x in (0.03, 0.11) for y in (-0.065, 0.065) for z in (0.09, 0.23)])


@dataclass(eq=False)
class _Member:
    person: Person
    who: int  # their place in the gallery
    objects: dict[str, str]  # AirSim's name for each piece
    marked: str  # the piece that has the colour
    colour: np.ndarray
    five_points: np.ndarray  # in that piece's frame
    face_box: np.ndarray | None = None  # where the colour covers more than the face
    pose: Pose = _PARKED


class AirSimPeople:
    def __init__(self, airsim: AirSim, camera: StereoCamera, cast: Cast, actors: Sequence[str]) -> None:
        self._airsim, self._camera, self._cast, self._actors = airsim, camera, cast, list(dict.fromkeys(actors))
        self._members: list[_Member] = []
        self.actor_pictures: dict[int, FacePicture] = {}

    def assets(self) -> list[str]:
        return self._actors or [person_asset(each.figure.name, piece) for each in self._cast.people for piece in PIECES]

    def spawn(self) -> None:
        self.remove()
        self._airsim.call("simSetSegmentationObjectID", ".*", 0, True)
        for number, (person, who) in enumerate(zip(self._cast.people, self._cast.who)):
            self._members.append(self._actor(number, person) if self._actors else self._ours(number, person, who))

    def remove(self) -> None:
        """Also those that an earlier run has left, or that `veilwing serve` has brought."""
        for name in self._airsim.call("simListSceneObjects", f"{PEOPLE}.*"):
            self._airsim.call("simDestroyObject", name)

    def move(self) -> None:
        for member in self._members:
            stance = member.person.stance
            poses = piece_poses(
                member.person.figure, Stance(stance.position, stance.heading) if self._actors else stance
            )
            for piece, name in member.objects.items():
                self._airsim.move(name, poses[piece])
            member.pose = poses[member.marked]

    def sightings(self, segmentation: Picture) -> list[Sighting]:
        sightings, eye = [], segmentation.eye
        for member in self._members:
            mask = cv2.inRange(segmentation.pixels, member.colour, member.colour) > 0
            if member.face_box is not None and mask.any():
                mask &= self._outline(eye.inverse().apply(member.pose.apply(member.face_box)))
            if mask.any():
                face, gaze = member.pose.apply(member.five_points), member.pose.rotation[:, 0]
                sightings.append(Sighting.of(member.who, mask, self._camera, eye, face, gaze))
        return sightings

    def _outline(self, corners: np.ndarray) -> np.ndarray:
        mask = np.zeros((self._camera.height, self._camera.width), np.uint8)
        if corners[:, 2].min() > 0.05:
            cv2.fillConvexPoly(mask, cv2.convexHull(self._camera.project(corners).round().astype(np.int32)), 1)
        return mask > 0

    def _ours(self, number: int, person: Person, who: int) -> _Member:
        figure, spawn = person.figure, self._airsim.spawn
        names = {each: spawn(f"{PEOPLE}{number}_{each}", person_asset(figure.name, each), _PARKED) for each in PIECES}
        points = figure.head().inverse().apply(figure.posed(Stance()).five_points)
        return _Member(person, who, names, "face", self._colour(names["face"], number, np.zeros(3)), points)

    def _actor(self, number: int, person: Person) -> _Member:
        """An actor's head is taken to be an average one, at the top of its detection."""
        airsim, which = self._airsim, number % len(self._actors)
        name = airsim.spawn(f"{PEOPLE}{number}_actor", self._actors[which], _PARKED, is_blueprint=True)
        self._show(name, np.array([0, 0, -0.3]), _WHOLE_M)
        if not (height := airsim.height_of(name, EYES[0])):
            raise RigError(f"AirSim does not detect the actor {self._actors[which]} when it stands before the camera.")
        points, box = (each - (0, 0, height) for each in (_FIVE_POINTS, _FACE_BOX))
        pose = self._show(name, points[:2].mean(axis=0), _NEAR_M)
        [photo] = airsim.pictures([(EYES[0], ImageType.SCENE)])
        seen = self._camera.project(photo.eye.inverse().apply(pose.apply(points)))
        crop = Crop(seen.mean(axis=0), 5 * np.ptp(seen[:, 1]), 192)
        who = len(self._cast.portraits) + which
        self.actor_pictures[who] = FacePicture(crop.cut(photo.pixels), crop.to_crop(seen))
        airsim.move(name, _PARKED)
        return _Member(person, who, {"body": name}, "body", self._colour(name, number, points[2]), points, box)

    def _colour(self, name: str, number: int, middle: np.ndarray) -> np.ndarray:
        """Each AirSim has its own palette, so the object is held before the camera to see which colour it brings."""
        airsim, wanted = self._airsim, [(EYES[0], ImageType.SEGMENTATION)]
        airsim.call("simSetSegmentationObjectID", name, 1 + number, False)
        [before] = airsim.pictures(wanted)
        self._show(name, middle, _NEAR_M, before.eye)
        [after] = airsim.pictures(wanted)
        airsim.move(name, _PARKED)
        colours, counts = np.unique(
            after.pixels[(after.pixels != before.pixels).any(axis=2)], axis=0, return_counts=True
        )
        if not len(colours):
            raise RigError(f"{name} does not show in AirSim's segmentation when it is held before the camera.")
        return colours[counts.argmax()]

    def _show(self, name: str, middle: np.ndarray, distance: float, eye: Pose | None = None) -> Pose:
        """Turns the object to the left eye, with its point `middle` straight ahead."""
        eye = eye or self._airsim.pictures([(EYES[0], ImageType.SEGMENTATION)])[0].eye
        pose = eye @ TO_OPENCV.inverse() @ Pose((distance, 0, 0) - _FACING_BACK @ middle, _FACING_BACK)
        self._airsim.move(name, pose)
        return pose
