"""The stereo camera on the vehicle's nose, and the studio camera that takes gallery pictures."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np

from sim.people.figure import Figure
from sim.people.skeleton import Stance
from sim.render import Drawn, Renderer, View
from sim.world.world import Lighting, World
from veilwing_core.camera import LOOKING_AHEAD, StereoCamera
from veilwing_core.pose import Pose

_NOISE_LEVELS = 2.0  # one sigma
_LENS_BLUR_PX = 0.55
_STUDIO = StereoCamera(192, 192, 600.0)


class StereoRig:
    def __init__(self, camera: StereoCamera, world: World, rng: np.random.Generator) -> None:
        self._renderer = Renderer(camera, world.lighting, world.scenery())
        self.device = self._renderer.device
        self._eyes = camera.eyes
        self._rng = rng
        # Drawing fresh noise costs more than rendering, so each picture takes a window of one large draw.
        self._noise = rng.normal(0, _NOISE_LEVELS, 2 * camera.height * camera.width * 3).round().astype(np.int8)

    def capture(self, body: Pose, people: Sequence[Drawn]) -> list[tuple[Pose, View]]:
        """The pose and the view of the left eye, then of the right."""
        eyes = [body @ eye for eye in self._eyes]
        return [(eye, self.view(eye, people)) for eye in eyes]

    def view(self, eye: Pose, people: Sequence[Drawn]) -> View:
        return self._through_sensor(self._renderer.view(eye, people))

    def close(self) -> None:
        self._renderer.close()

    def _through_sensor(self, view: View) -> View:
        start = self._rng.integers(view.colour.size)
        noise = self._noise[start : start + view.colour.size].reshape(view.colour.shape)
        soft = cv2.GaussianBlur(view.colour, (3, 3), _LENS_BLUR_PX)
        return replace(view, colour=cv2.add(soft, noise, dtype=cv2.CV_8U))


def studio_pictures(figures: Iterable[Figure], yaw: float = 0.0) -> list[tuple[np.ndarray, np.ndarray]]:
    """An identity photograph of each figure, with its five points in pixels."""
    pictures = []
    with closing(Renderer(_STUDIO, Lighting(0.7, (), (-0.3, 0.05, 0.15)))) as renderer:
        for figure in figures:
            posed = figure.posed(Stance(head_yaw=yaw))
            eye = Pose(posed.five_points.mean(axis=0) + (1, 0, -0.01), np.diag([-1, -1, 1]) @ LOOKING_AHEAD)
            picture = cv2.GaussianBlur(renderer.view(eye, [posed]).colour, (3, 3), _LENS_BLUR_PX)
            pictures.append((picture, _STUDIO.project(eye.inverse().apply(posed.five_points))))
    return pictures
