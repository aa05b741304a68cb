"""The studio cameras, which photograph people for the attacker's gallery."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing

import cv2
import numpy as np

from veilwing.core.camera import LOOKING_AHEAD, StereoCamera
from veilwing.core.pose import Pose
from veilwing.sim.people.figure import Figure, PosedFigure
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.rendering.renderer import Renderer
from veilwing.sim.sensors.eye_capture import EyeCapture
from veilwing.sim.sensors.lens import LENS_BLUR_PX
from veilwing.sim.world.world import Lighting

_PORTRAIT_CAMERA, _BODY_CAMERA = StereoCamera(192, 192, 600.0), StereoCamera(96, 176, 350.0)
_LIGHTING = Lighting(0.7, (), (-0.3, 0.05, 0.15))
_FACING_SOUTH = np.diag([-1, -1, 1]) @ LOOKING_AHEAD
_BODY_EYE = Pose(np.array([4.2, 0, -0.97]), _FACING_SOUTH)
_BODY_HEADINGS = np.radians([30, 210])  # from the front and from behind, each at an angle


def studio_pictures(figures: Iterable[Figure], yaw: float = 0.0) -> list[tuple[np.ndarray, np.ndarray]]:
    """Renders a BGR identity photograph of each figure, with its (5, 2) landmarks in pixels. `yaw` is in radians."""
    pictures = []
    with closing(Renderer(_PORTRAIT_CAMERA, _LIGHTING)) as renderer:
        for figure in figures:
            posed = figure.posed(Stance(head_yaw=yaw))
            eye = Pose(posed.five_points.mean(axis=0) + (1, 0, -0.01), _FACING_SOUTH)
            picture = cv2.GaussianBlur(renderer.view(eye, [posed]).colour, (3, 3), LENS_BLUR_PX)
            pictures.append((picture, _PORTRAIT_CAMERA.project(eye.inverse().apply(posed.five_points))))
    return pictures


def full_length_captures(figures: Iterable[Figure]) -> list[list[tuple[EyeCapture, PosedFigure]]]:
    """Renders each figure in mid-stride, from the front and from behind. Each view comes with its posed figure."""
    with closing(Renderer(_BODY_CAMERA, _LIGHTING)) as renderer:

        def capture(figure: Figure, heading: float) -> tuple[EyeCapture, PosedFigure]:
            posed = figure.posed(Stance(heading=heading, stride=0.7, stride_phase=1))
            view = renderer.view(_BODY_EYE, [posed])
            image = cv2.GaussianBlur(view.colour, (3, 3), LENS_BLUR_PX)
            return EyeCapture(_BODY_CAMERA, _BODY_EYE, image, view.person, view.part), posed

        return [[capture(figure, heading) for heading in _BODY_HEADINGS] for figure in figures]
