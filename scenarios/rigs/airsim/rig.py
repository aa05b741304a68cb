"""The rig in which a running AirSim renders the frames.

If its vehicle is a PX4Multirotor, AirSim also simulates the physics and the sensors. Otherwise the twin simulates them,
and AirSim's camera is teleported to the twin's pose for each frame.
"""

from __future__ import annotations

import socket
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np

from veilwing.core.errors import RigError
from veilwing.core.frames import RawFrame
from veilwing.core.imu import imu_rows
from veilwing.core.pose import Pose
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.scenarios.cast import Cast
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.rigs.airsim.level import world_is_spawned
from veilwing.scenarios.rigs.airsim.people import AirSimPeople, Annotations
from veilwing.scenarios.rigs.autopilots import AutopilotConnection, Vehicle
from veilwing.scenarios.rigs.person_annotation import PersonAnnotation
from veilwing.scenarios.rigs.px4_setup import set_up_sitl
from veilwing.scenarios.rigs.rig import GroundTruth
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.airsim import settings
from veilwing.sim.airsim.assets import world_asset
from veilwing.sim.airsim.client import AirSim, Picture
from veilwing.sim.airsim.structs import ImageType, Struct
from veilwing.sim.collision.monitor import CollisionMonitor
from veilwing.sim.collision.obstacles import Hull
from veilwing.sim.people.portrait import Portrait
from veilwing.sim.px4.lockstep import SIMULATOR_PORT
from veilwing.sim.px4.relay import Relay
from veilwing.sim.vehicle.drone import Drone
from veilwing.sim.world.world import World

_SETTINGS_HINT = "Start it with the settings that `veilwing export` writes for this camera."
_ROUGH_FACES = "faces are outlined by whole triangles of rigid heads"
_RIGID_BODIES = "people are rigid and have no gait, and the twin renders the gallery"
_GUESSED_FACES = "an actor's face is placed by its height and heading alone"


class AirSimRig:
    """A `Rig` on a running AirSim. With `own_level` it flies the loaded level instead of the scenario's world."""

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        portraits: Sequence[Portrait] | None,
        autopilot_connection: AutopilotConnection,
        airsim: AirSim,
        actors: Sequence[str] = (),
        own_level: bool = False,
    ) -> None:
        cast_rng, sensor_rng = np.random.default_rng(seed).spawn(2)
        self.camera, self.link = scenario.stereo, autopilot_connection.link
        self.rectifier = Rectifier()  # AirSim's cameras are pinholes
        self._airsim, self._cast = airsim, Cast(scenario, cast_rng, portraits)
        self._people = AirSimPeople(airsim, self.camera, self._cast, actors)
        self._has_actors, self._annotations = bool(actors), list[Annotations]()
        self._wanted = [(eye, kind) for kind in (ImageType.SCENE, self._people.seen_in) for eye in settings.EYES]
        self._body, self._paused = Pose.at(), False
        self._spawned_world: str | None = None
        hull = Hull(scenario.airframe.radius_m)
        self.collisions = CollisionMonitor(None if own_level else scenario.world, self._cast.people, hull)
        server_settings = airsim.settings()
        vehicle: Struct = next(iter(server_settings.get("Vehicles", {}).values()), {})
        has_px4 = vehicle.get("VehicleType", "").lower() == settings.PX4_VEHICLE.lower()
        if has_px4 and (
            autopilot_connection.lockstep is None or not (vehicle.get("UseTcp") and vehicle.get("LockStep"))
        ):
            raise RigError(
                "AirSim's vehicle is PX4's. That needs --autopilot px4, and settings-sitl.json of `veilwing export`. "
                "Any autopilot flies with settings-builtin.json."
            )
        with ExitStack() as self._cleanup:
            links = self._cleanup.enter_context(ExitStack())  # closed last, since that resets a served twin
            self._set_up_scene(None if own_level else scenario.world, has_px4)
            if has_px4 and autopilot_connection.lockstep:
                link = links.enter_context(_simulator_link(airsim.host, vehicle.get("TcpPort", SIMULATOR_PORT)))
                self._vehicle: Vehicle | Relay = Relay(link, autopilot_connection.lockstep, bool(scenario.gps))
                set_up_sitl(self, self.link, vehicle.get("Parameters", {}))  # AirSim has no control link to do it
            else:
                self._vehicle = autopilot_connection.vehicle(sensor_rng, bool(scenario.gps), scenario.navigation)
            self._cleanup = self._cleanup.pop_all()
        self.drone = self._vehicle if isinstance(self._vehicle, Drone) else None
        self.gallery_size = len(self._cast.portraits) + len(self._people.actor_pictures)
        self.description = {
            "sim": f"airsim ({server_settings.get('Server', f'a server that speaks as {airsim.dialect}')})",
            "physics": "the server's, in lockstep" if has_px4 else "the twin's",
            **({"vehicle": f"the server's {vehicle.get('Model', 'Generic')}"} if has_px4 else {}),
            "light and sensor": "the server's",
            "autopilot": autopilot_connection.description,
            **({"actors": ", ".join(actors)} if actors else {}),
        }
        guessed = dict.fromkeys(("recall_at_1", "face_rate"), _GUESSED_FACES)
        rough = {"exposed_face_rate": _ROUGH_FACES, "body_recall_at_1": _RIGID_BODIES}
        self.coarser: Mapping[str, str] = guessed if actors else rough
        self.unmeasured: Mapping[str, str] = {"exposed_face_rate": _GUESSED_FACES} if actors else {}

    @property
    def time_us(self) -> int:
        """The vehicle's simulation time."""
        return self._vehicle.time_us

    def step(self) -> None:
        """Advances the vehicle by one physics step, and the people to the same time."""
        self._pause(False)
        self._vehicle.step()
        if not isinstance(self._vehicle, Relay):
            self._body = self._vehicle.pose
        self._cast.advance(self.time_us, self._body.position)
        self.collisions.update(self.time_us, self._body.position)

    def start_people(self) -> None:
        """Starts the people's motion from the current time."""
        self._cast.start_people(self.time_us)

    def capture(self) -> tuple[RawFrame, GroundTruth]:
        """Updates AirSim's scene and returns a stereo frame with its ground truth."""
        teleported = not isinstance(self._vehicle, Relay)
        self._pause(not teleported)  # AirSim waits only a second for PX4, and the next step may be longer in coming
        self._people.move()
        if teleported:
            self._airsim.move_vehicle(self._body)
        left, right, *label_images = self._airsim.pictures(self._wanted)
        body = self._body_of(left)
        if teleported and np.linalg.norm(body.position - self._body.position) > 0.05:
            raise RigError(f"AirSim's camera does not stay where it is put. {_SETTINGS_HINT}")
        self._body = body
        self._annotations = [self._people.annotate(each) for each in label_images]
        in_view = None if self._has_actors else [person for each in self._annotations for person in each.in_view]
        truth = GroundTruth(body, left.eye, [each.faces for each in self._annotations], self._cast.positions, in_view)
        return RawFrame(self.time_us, (left.pixels, right.pixels)), truth

    def person_annotations(self) -> list[list[PersonAnnotation]] | None:
        """Returns the whole people in each eye of the latest `capture`. The user's actors have no known joints."""
        return None if self._has_actors else [each.bodies for each in self._annotations]

    def take_imu(self) -> np.ndarray:
        """Returns the samples since the last call. With AirSim's own physics, they go only to PX4."""
        return imu_rows() if isinstance(self._vehicle, Relay) else self._vehicle.imu.take()

    def gallery(self) -> Gallery:
        """Returns the pictures of all portraits, followed by the faces of the user's actors."""
        if self._has_actors:
            return Gallery([*self._cast.gallery(dressed=False).faces, *self._people.actor_pictures.values()])
        return replace(self._cast.gallery(), strides_m=[])  # rigid figures have no gait to attack

    def close(self) -> None:
        """Removes what was spawned and closes the simulator link."""
        self._cleanup.close()

    def _pause(self, paused: bool) -> None:
        if paused != self._paused:
            self._airsim.call("simPause", paused)
            self._paused = paused

    def _body_of(self, left: Picture) -> Pose:
        return left.eye @ self.camera.eyes[0].inverse()

    def _set_up_scene(self, world: World | None, has_px4: bool) -> None:
        """Checks the assets and the cameras, and only then spawns the world and the people."""
        airsim = self._airsim
        unlisted = [world_asset(world)] if world and not self._is_listed(world) else []
        if missing := sorted({*unlisted, *self._people.assets()} - set(airsim.call("simListAssets"))):
            more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise RigError(
                f"The Unreal project lacks the asset {missing[0]}{more}. Import what `veilwing export` writes."
            )
        airsim.call("simPause", False)
        if not has_px4:  # a reset would break PX4's link
            airsim.call("reset")
        self._check_cameras()
        airsim.find_start()
        self._cleanup.callback(self._clear_scene, has_px4)
        if world and unlisted and not self._is_seen(world):
            self._spawned_world = airsim.spawn(world_asset(world), world_asset(world), Pose.at())
        self._people.spawn()

    def _is_listed(self, world: World) -> bool:
        """Whether an actor's ID is the world's name, with at most the number that Unreal adds to make it unique."""
        return bool(self._airsim.call("simListSceneObjects", world_asset(world) + "(_?[0-9]{1,4})?"))

    def _is_seen(self, world: World) -> bool:
        self._people.remove()  # any that an earlier run has left would hide it
        [depth] = self._checked_pictures([(settings.EYES[0], ImageType.DEPTH_PLANAR)])
        return world_is_spawned(depth, self.camera, world, self._airsim.player_start)

    def _checked_pictures(self, wanted: Sequence[tuple[str, ImageType]]) -> list[Picture]:
        camera, pictures = self.camera, self._airsim.pictures(wanted)
        for (name, kind), picture in zip(wanted, pictures):
            height, width = picture.pixels.shape[:2]
            if (width, height) != (camera.width, camera.height):
                found = f"{width}x{height}, not {camera.width}x{camera.height}"
                raise RigError(f"AirSim's {kind.name.lower()} picture from {name} is {found}. {_SETTINGS_HINT}")
        return pictures

    def _check_cameras(self) -> None:
        camera, pictures = self.camera, self._checked_pictures(self._wanted)
        angles = [self._airsim.field_of_view_deg(name) for name in settings.EYES]
        right_in_left = pictures[0].eye.inverse() @ pictures[1].eye
        if not (
            np.allclose(angles, settings.field_of_view_deg(camera), atol=0.05)
            and np.allclose(right_in_left.matrix(), Pose.at((camera.baseline_m, 0, 0)).matrix(), atol=1e-3)
        ):
            raise RigError(
                f"AirSim's cameras have another field of view or baseline than the scenario's. {_SETTINGS_HINT}"
            )
        if np.linalg.norm(self._body_of(pictures[0]).position) > 0.5:
            raise RigError("AirSim's vehicle is not at its starting place. Start AirSim afresh.")

    def _clear_scene(self, has_px4: bool) -> None:
        with suppress(RigError):  # AirSim may be gone, and the earlier error is the one to report
            self._pause(False)
            self._people.remove()
            if self._spawned_world:  # or the next scenario's world would be spawned over it
                self._airsim.call("simDestroyObject", self._spawned_world)
            if not has_px4:
                self._airsim.call("reset")


def _simulator_link(host: str, port: int) -> socket.socket:
    try:
        return socket.create_connection((host, port), 10)
    except OSError as error:
        raise RigError(
            f"AirSim does not listen for PX4 on port {port} ({error}). It takes one PX4 each time it starts, "
            "and from another machine only if its LocalHostIp is set."
        ) from error
