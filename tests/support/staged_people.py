"""Stills of one of the twin's people in the lab, with their ground truth."""

from contextlib import contextmanager

import numpy as np

from veilwing import worlds
from veilwing.core.camera import CAMERAS, LOOKING_AHEAD
from veilwing.core.pose import Pose, euler_rotation
from veilwing.scenarios.rigs.person_annotation import annotate_people
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.rendering.renderer import Renderer
from veilwing.sim.sensors.eye_capture import EyeCapture


@contextmanager
def staging():
    """Gives a function that returns an image, the person's annotation, and the mask of their face."""
    world, camera = worlds.lab(), CAMERAS["zed-vga"]
    renderer = Renderer(camera, world.lighting, world.scenery())

    def photograph(figure, distance=2.5, turn=0, pitch=0, aim=(0, 0)):
        """In degrees: the person's `turn` from the camera, its `pitch` down at them, and its `aim` off them."""
        posed = figure.posed(Stance(np.array([3.0, 0]), np.radians(180 - turn)))
        position = posed.five_points[2] - distance * euler_rotation(0, -np.radians(pitch), 0)[:, 0]
        eye = Pose(position, euler_rotation(0, np.radians(aim[1] - pitch), np.radians(aim[0])) @ LOOKING_AHEAD)
        view = renderer.view(eye, [posed])
        [person] = annotate_people(EyeCapture(camera, eye, view.colour, view.person, view.part), [posed], [0])
        return view.colour, person, view.part >= Part.FACE.value

    try:
        yield photograph
    finally:
        renderer.close()
