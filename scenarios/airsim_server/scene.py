"""The scene of the AirSim server: its named objects and their rendering."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from veilwing.core.errors import InputError
from veilwing.core.pose import Pose
from veilwing.scenarios.cast import Cast, attires_of
from veilwing.scenarios.rigs.airsim.people import PEOPLE
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.airsim.assets import PIECES, person_asset, piece_poses, pieces_of, world_asset
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.portrait import Portrait
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.people.walking import Person
from veilwing.sim.people.wearables.attire import Attire
from veilwing.sim.rendering.mesh import Mesh
from veilwing.sim.rendering.renderer import PosedMeshes, View
from veilwing.sim.sensors.camera import StereoRig
from veilwing.sim.sensors.image_sensor import Sensor
from veilwing.sim.vehicle.multirotor import heading_of

_MAX_OBJECTS = 250  # the renderer's labels have 8 bits
_WHOLE = "actor"


@dataclass(eq=False)
class Prop:
    """A rigid scene object with a NED pose and a segmentation ID."""

    meshes: Sequence[Mesh]
    pose: Pose
    segmentation: int
    scale: np.ndarray = field(default_factory=lambda: np.ones(3))
    casts_shadow: bool = False

    def drawn(self) -> PosedMeshes:
        """Returns the scaled meshes in the world frame, for the renderer."""
        vertices = [
            np.hstack([self.pose.apply(mesh.points * self.scale), mesh.normals @ self.pose.rotation.T])
            for mesh in self.meshes
        ]
        return PosedMeshes(self.meshes, vertices, self.pose.position if self.casts_shadow else None)


@dataclass(eq=False)
class PersonObject:
    """One of the scenario's people as a scene object. If moved, they carry on walking from the new position."""

    person: Person
    segmentation: int
    scale: np.ndarray = field(default_factory=lambda: np.ones(3))

    @property
    def pose(self) -> Pose:
        """The person's position on the ground and heading, as a NED pose."""
        stance = self.person.stance
        return piece_poses(self.person.figure, Stance(stance.position, stance.heading, ground=stance.ground))["body"]

    @pose.setter
    def pose(self, pose: Pose) -> None:
        self.person.stance.position, self.person.stance.heading = pose.position[:2].copy(), heading_of(pose.rotation)

    def drawn(self) -> PosedMeshes:
        """Returns the posed figure, for the renderer."""
        return self.person.figure.posed(self.person.stance)


@dataclass(frozen=True, eq=False)
class SceneView:
    """A rendered view and the objects that were drawn into it."""

    view: View
    objects: dict[str, PosedMeshes]  # in the order of their labels in `view.person`, which start at 1


class Scene:
    """The served scene: the world, its people, spawned objects, and the assets that can be spawned."""

    def __init__(self, scenario: Scenario, seed: int, portraits: Sequence[Portrait] | None) -> None:
        cast_rng, _, camera_rng = np.random.default_rng(seed).spawn(3)
        self.camera, self.world = replace(scenario.stereo, pitch=0), world_asset(scenario.world)
        self.cast = Cast(scenario, cast_rng, portraits)
        self.objects: dict[str, Prop | PersonObject] = {self.world: Prop((), Pose.at(), 1)}
        self.objects |= {f"{PEOPLE}{n}": PersonObject(person, 2 + n) for n, person in enumerate(self.cast.people)}
        self.assets = {
            person_asset(attire.name_for(portrait.name), piece): (portrait, attire, piece)
            for attire in attires_of(scenario)
            for portrait in self.cast.portraits
            for piece in (*PIECES, _WHOLE)
        }
        # AirSim's cameras are pinholes with a fixed exposure.
        self._stereo = StereoRig(self.camera, scenario.world.lit(scenario.light), camera_rng, Sensor(scenario.noise))
        self._meshes = cache(_meshes)

    def spawn(self, name: str, asset: str, pose: Pose, scale: np.ndarray) -> str:
        """Adds an instance of an asset and returns its name, which gets a numeric suffix if `name` is taken."""
        if asset not in self.assets:
            raise InputError(f"There is no asset {asset}. simListAssets names them.")
        if len(self.objects) >= _MAX_OBJECTS:
            raise InputError(f"The twin holds up to {_MAX_OBJECTS} objects.")
        portrait, attire, piece = self.assets[asset]
        name = next(each for n in range(_MAX_OBJECTS + 1) if (each := f"{name}{n or ''}") not in self.objects)
        self.objects[name] = Prop(self._meshes(portrait, attire)[piece], pose, 0, scale, piece in ("body", _WHOLE))
        return name

    def render(self, eye: Pose, with_depth: bool = False) -> SceneView:
        """Renders the scene from a camera-to-world pose with OpenCV axes."""
        drawn = {name: each.drawn() for name, each in self.objects.items() if name != self.world}
        return SceneView(self._stereo.view(eye, list(drawn.values()), with_depth), drawn)

    def close(self) -> None:
        """Releases the renderer."""
        self._stereo.close()


def _meshes(portrait: Portrait, attire: Attire) -> dict[str, list[Mesh]]:
    """Returns the exported pieces of a person, and the whole figure, which stands in for a user's Unreal actor."""
    figure = Figure(Body.load(), portrait, attire)
    return {_WHOLE: figure.standing(), **{piece: [mesh] for piece, mesh in pieces_of(figure).items()}}
