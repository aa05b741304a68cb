"""Mirrors a scenario's people in AirSim: spawns them, moves them, and annotates them in its images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.privacy.recognisers import FacePicture
from veilwing.core.camera import StereoCamera
from veilwing.core.errors import RigError
from veilwing.core.pose import Pose
from veilwing.scenarios.cast import Cast
from veilwing.scenarios.rigs.airsim.surfaces import Surface, average_face
from veilwing.scenarios.rigs.person_annotation import KEYPOINTS, PersonAnnotation, Skeleton
from veilwing.scenarios.rigs.rig import FaceAnnotation, PersonInView
from veilwing.sim.airsim.assets import PIECES, PREFIX, person_asset, piece_poses, pieces_of
from veilwing.sim.airsim.client import AirSim, Picture
from veilwing.sim.airsim.settings import EYES
from veilwing.sim.airsim.structs import TO_OPENCV, ImageType
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.people.walking import Person

PEOPLE = f"{PREFIX}Person_"
_PARKED = Pose.at((0, 0, 50))  # under the ground
_FACING_BACK = np.diag([-1.0, -1, 1])
_NEAR_M, _WHOLE_M = 0.6, 1.8  # from the camera, for a face and for a whole actor
_REACH_M = {"body": 0.015, "head": 0.01, "face": 0.006}  # for `Surface`


@dataclass(eq=False)
class _Object:
    name: str  # AirSim's
    surface: Surface  # of an actor, only the face
    colour: np.ndarray | None  # where segmentation shows it
    pose: Pose = _PARKED


@dataclass(eq=False)
class _Member:
    person: Person
    who: int  # their index in the gallery
    objects: dict[str, _Object]  # by piece; an actor has only a body
    five_points: np.ndarray  # in the frame of `face`
    joints: np.ndarray | None = None  # in the body's frame; an actor's are unknown

    @property
    def face(self) -> _Object:
        return self.objects.get("face", self.objects["body"])


@dataclass(frozen=True)
class _GlobalShutter:
    camera: StereoCamera
    pose: Pose

    def skewed(self, pixels: np.ndarray) -> np.ndarray:
        return pixels


@dataclass(frozen=True)
class Annotations:
    """The ground truth of one image. Actors have only `faces`."""

    faces: list[FaceAnnotation] = field(default_factory=list)
    bodies: list[PersonAnnotation] = field(default_factory=list)
    in_view: list[PersonInView] = field(default_factory=list)


class AirSimPeople:
    """The cast as AirSim objects: exported meshes, or the user's own Unreal `actors` if any are named."""

    def __init__(self, airsim: AirSim, camera: StereoCamera, cast: Cast, actors: Sequence[str]) -> None:
        self._airsim, self._camera, self._cast, self._actors = airsim, camera, cast, list(dict.fromkeys(actors))
        self._members: list[_Member] = []
        self.actor_pictures: dict[int, FacePicture] = {}
        # Cosys-AirSim leaves spawned objects out of its segmentation.
        self.seen_in = ImageType.DEPTH_PLANAR if airsim.is_cosys else ImageType.SEGMENTATION

    def assets(self) -> list[str]:
        """Returns the names of the assets that the Unreal project must have."""
        return self._actors or [person_asset(each.figure.name, piece) for each in self._cast.people for piece in PIECES]

    def spawn(self) -> None:
        """Spawns everyone out of sight below the ground, and finds the objects' segmentation colours, if any."""
        self.remove()
        self._set_segmentation_id(".*", 0)
        for number, (person, who) in enumerate(zip(self._cast.people, self._cast.who)):
            self._members.append(
                self._spawn_actor(number, person) if self._actors else self._spawn_figure(number, person, who)
            )

    def remove(self) -> None:
        """Destroys the spawned people, including any left by an earlier run or created by `veilwing serve`."""
        # Cosys-AirSim lists an actor of several meshes under the names of those.
        spawned = [each.name for member in self._members for each in member.objects.values()]
        for name in dict.fromkeys([*spawned, *self._airsim.call("simListSceneObjects", f"{PEOPLE}.*")]):
            self._airsim.call("simDestroyObject", name)

    def move(self) -> None:
        """Moves every object to its person's current pose."""
        for member in self._members:
            stance = member.person.stance
            poses = piece_poses(
                member.person.figure,
                Stance(stance.position, stance.heading, ground=stance.ground) if self._actors else stance,
            )
            for piece, each in member.objects.items():
                each.pose = poses[piece]
                self._airsim.move(each.name, each.pose)

    def annotate(self, picture: Picture) -> Annotations:
        """Annotates everyone who is visible in `picture`, which must be of the image type `seen_in`."""
        found, camera, eye = Annotations(), self._camera, picture.eye
        for member in self._members:
            masks = {
                each: each.surface.mask(each.pose, camera, picture, each.colour) for each in member.objects.values()
            }
            who, face, body = member.who, member.face, member.objects["body"]
            seen = camera, eye, face.pose.apply(member.five_points), face.pose.rotation[:, 0]
            if masks[face].any():
                found.faces.append(FaceAnnotation.of(who, masks[face], *seen))
            if member.joints is None:
                continue
            head = masks[face] | masks[member.objects["head"]]
            if (whole := head | masks[body]).any():
                skeleton = Skeleton(body.pose.apply(member.joints), body.pose.position)
                found.bodies.append(
                    PersonAnnotation.of(who, whole, head, (0, 0), _GlobalShutter(camera, eye), skeleton)
                )
                found.in_view.append(PersonInView.of(who, *seen))
        return found

    def _spawn_figure(self, number: int, person: Person, who: int) -> _Member:
        figure, objects = person.figure, dict[str, _Object]()
        for piece, mesh in pieces_of(figure).items():
            name = self._airsim.spawn(f"{PEOPLE}{number}_{piece}", person_asset(figure.name, piece), _PARKED)
            colour = self._colour(name, len(PIECES) * number + len(objects), np.median(mesh.points, axis=0))
            objects[piece] = _Object(name, Surface.of_mesh(mesh, _REACH_M[piece]), colour)
        joints, five_points = np.split(figure.keypoints(Stance()), [len(KEYPOINTS)])
        return _Member(person, who, objects, figure.head().inverse().apply(five_points), joints)

    def _spawn_actor(self, number: int, person: Person) -> _Member:
        """Spawns and photographs a user's actor. Its head is assumed to be average, at the top of its detection box."""
        airsim, which = self._airsim, number % len(self._actors)
        name = airsim.spawn(f"{PEOPLE}{number}_actor", self._actors[which], _PARKED, is_blueprint=True)
        self._place_before_camera(name, np.array([0, 0, -0.3]), _WHOLE_M)
        if not (height := airsim.height_of(name, EYES[0])):
            raise RigError(f"AirSim does not detect the actor {self._actors[which]}. Its collision must be on.")
        points, face = average_face(height)
        pose = self._place_before_camera(name, points[:2].mean(axis=0), _NEAR_M)
        [photo] = airsim.pictures([(EYES[0], ImageType.SCENE)])
        seen = self._camera.project(photo.eye.inverse().apply(pose.apply(points)))
        crop = Crop(seen.mean(axis=0), 5 * np.ptp(seen[:, 1]), 192)
        who = len(self._cast.portraits) + which
        self.actor_pictures[who] = FacePicture(crop.cut(photo.pixels), crop.to_crop(seen))
        airsim.move(name, _PARKED)
        return _Member(person, who, {"body": _Object(name, face, self._colour(name, number, points[2]))}, points)

    def _colour(self, name: str, number: int, middle: np.ndarray) -> np.ndarray | None:
        """Measures an object's segmentation colour by showing it to the camera, since palettes differ by fork."""
        if self.seen_in is not ImageType.SEGMENTATION:
            return None
        airsim, wanted = self._airsim, [(EYES[0], self.seen_in)]
        self._set_segmentation_id(name, 1 + number)
        [before] = airsim.pictures(wanted)
        self._place_before_camera(name, middle, _NEAR_M, before.eye)
        [after] = airsim.pictures(wanted)
        airsim.move(name, _PARKED)
        colours, counts = np.unique(
            after.pixels[(after.pixels != before.pixels).any(axis=2)], axis=0, return_counts=True
        )
        if not len(colours):
            raise RigError(f"{name} does not show in AirSim's segmentation when it is held before the camera.")
        return colours[counts.argmax()]

    def _set_segmentation_id(self, pattern: str, number: int) -> None:
        if self.seen_in is ImageType.SEGMENTATION:
            self._airsim.call("simSetSegmentationObjectID", pattern, number, True)

    def _place_before_camera(self, name: str, middle: np.ndarray, distance: float, eye: Pose | None = None) -> Pose:
        """Places the object facing the left camera, with its local point `middle` straight ahead at `distance`."""
        eye = eye or self._airsim.pictures([(EYES[0], ImageType.SCENE)])[0].eye
        pose = eye @ TO_OPENCV.inverse() @ Pose((distance, 0, 0) - _FACING_BACK @ middle, _FACING_BACK)
        self._airsim.move(name, pose)
        return pose
