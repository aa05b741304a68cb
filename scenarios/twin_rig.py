"""The default rig: the twin with the built-in autopilot."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from anonymizer.privacy.recognisers import FacePicture
from scenarios.rig import Sighting, Truth
from scenarios.scenario import Scenario
from sim.camera import StereoRig, studio_pictures
from sim.drone import Drone
from sim.mesh import Part
from sim.people.body import Body
from sim.people.figure import Figure, PosedFigure
from sim.people.portrait import Portrait, load_portraits
from sim.people.walking import Person
from sim.render import View
from veilwing_core.camera import camera_named
from veilwing_core.errors import InputError
from veilwing_core.frames import RawFrame
from veilwing_core.pose import Pose
from veilwing_core.px4 import Link

_PEOPLE_PERIOD_US = 20_000


class TwinRig:
    def __init__(self, scenario: Scenario, seed: int, portraits: Sequence[Portrait] | None = None) -> None:
        """People wear `portraits` if given. The baked cast is in the gallery either way."""
        casting, walking, sensing, imaging = np.random.default_rng(seed).spawn(4)
        self._portraits = [*(portraits or []), *load_portraits()]
        choices = len(self._portraits if portraits is None else portraits)
        if choices < len(scenario.cast):
            raise InputError(f"The cast has {len(scenario.cast)} people, but there are only {choices} portraits.")
        self._who = casting.choice(choices, len(scenario.cast), replace=False).tolist()
        self._body = Body.load()
        self._people = [
            Person(plan, Figure(self._body, self._portraits[who]), scenario.world, rng)
            for plan, who, rng in zip(scenario.cast, self._who, walking.spawn(len(self._who)))
        ]
        self._drone = Drone(sensing)
        self._action = False
        self.camera = camera_named(scenario.camera)
        self._stereo = StereoRig(self.camera, scenario.world, imaging)
        self.link: Link = self._drone.link
        self.description = {"sim": "twin", "renderer": self._stereo.device, "autopilot": "builtin"}

    @property
    def time_us(self) -> int:
        return self._drone.time_us

    def step(self) -> None:
        self._drone.step()
        if self._action and self.time_us % _PEOPLE_PERIOD_US == 0:
            for person in self._people:
                others = [other.stance.position for other in self._people if other is not person]
                person.step(_PEOPLE_PERIOD_US / 1e6, self._drone.vehicle.position, others)

    def capture(self) -> tuple[RawFrame, Truth]:
        self._action = True  # people set off with the camera, however long the autopilot took to get ready
        posed = [person.figure.posed(person.stance) for person in self._people]
        body = self._drone.vehicle.pose
        eyes = self._stereo.capture(body, posed)
        sightings = [self._sightings(eye, view, posed) for eye, view in eyes]
        places = np.reshape([figure.feet[:2] for figure in posed], (-1, 2))
        return RawFrame(self.time_us, tuple(view.colour for _, view in eyes)), Truth(
            body, eyes[0][0], sightings, places
        )

    def gallery(self) -> list[FacePicture]:
        figures = (Figure(self._body, portrait) for portrait in self._portraits)
        return [FacePicture(*picture) for picture in studio_pictures(figures)]

    def close(self) -> None:
        self._stereo.close()

    def _sightings(self, eye: Pose, view: View, posed: Sequence[PosedFigure]) -> list[Sighting]:
        faces = view.person * (view.part >= Part.FACE.value)
        sightings = []
        for number in np.unique(faces[faces > 0]).tolist():
            figure, mask = posed[number - 1], faces == number
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            to_camera = eye.position - figure.five_points.mean(axis=0)
            yaw = np.degrees(np.arccos(np.clip(figure.gaze @ to_camera / np.linalg.norm(to_camera), -1, 1)))
            points = self.camera.project(eye.inverse().apply(figure.five_points))
            box = (x, y, x + width, y + height)
            sightings.append(
                Sighting(self._who[number - 1], box, mask[y : y + height, x : x + width].copy(), points, float(yaw))
            )
        return sightings
