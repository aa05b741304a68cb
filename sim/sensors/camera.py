"""The stereo camera on the vehicle's nose."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from veilwing.core.calibration import StereoCalibration
from veilwing.core.camera import StereoCamera
from veilwing.core.pose import Pose
from veilwing.sim.rendering.renderer import PosedMeshes, Renderer, View
from veilwing.sim.sensors.eye_capture import EyeCapture
from veilwing.sim.sensors.image_sensor import AutoExposure, ImageSensor, Sensor
from veilwing.sim.sensors.lens import Lens
from veilwing.sim.sensors.optical_flow import Motion, optical_flow
from veilwing.sim.world.world import World

_IDEAL_SENSOR = Sensor()
_SETTLING_FRAMES = 4  # an image that is black or saturated tells only the direction
_SETTLED = 0.05  # the change of exposure below which it has settled


class StereoRig:
    """A simulated stereo camera: the renderer, followed by each eye's lens and the image sensor.

    `camera` is the rectified pair. With a `calibration`, which must rectify to it, the images come out unrectified.
    """

    def __init__(
        self,
        camera: StereoCamera,
        world: World,
        rng: np.random.Generator,
        sensor: Sensor = _IDEAL_SENSOR,
        calibration: StereoCalibration | None = None,
    ) -> None:
        self._renderer = Renderer(camera, world.lighting, world.scenery())
        self.device, self.exposure = self._renderer.device, AutoExposure(sensor, world.lighting)
        self._camera, self._eyes, self._sensor = camera, camera.eyes, sensor
        self._lenses = [Lens(camera, calibration, eye, sensor.readout_s) for eye in (0, 1)]
        self._read_out = ImageSensor(camera, sensor, world.lighting, rng)
        self._noise_rngs, self._right_eye = rng.spawn(2), ThreadPoolExecutor(1)
        self._has_settled = not sensor.longest_exposure_s

    def capture(
        self, body: Pose, people: Sequence[PosedMeshes], motion: Motion | None = None, time_us: int = 0
    ) -> list[EyeCapture]:
        """Takes the left image and the right. Both eyes share the exposure, which the left one meters."""
        if not self._has_settled:
            self._settle_exposure(body @ self._eyes[0], people, time_us)
        self.exposure.advance(time_us)
        motion = motion if self.exposure.exposure_s or self._sensor.readout_s else None
        left, right = (
            self._renderer.view(body @ mount, people, bool(motion), self.exposure.brightness) for mount in self._eyes
        )
        other = self._right_eye.submit(self._captured, 1, right, body, motion)
        captures = [self._captured(0, left, body, motion), other.result()]
        self.exposure.meter(left.bgra[..., :3])
        return captures

    def view(self, eye: Pose, people: Sequence[PosedMeshes], with_depth: bool = False) -> View:
        """Takes one still image through the left lens, from a camera-to-world pose, at the present exposure."""
        view = self._renderer.view(eye, people, with_depth, self.exposure.brightness)
        image = self._read_out(self._lenses[0](view, None, 0), self._noise_rngs[0], self.exposure.gain)
        return replace(view, bgra=cv2.cvtColor(image, cv2.COLOR_BGR2BGRA))

    def close(self) -> None:
        """Releases the renderer."""
        self._right_eye.shutdown()
        self._renderer.close()

    def _captured(self, eye: int, view: View, body: Pose, motion: Motion | None) -> EyeCapture:
        """Takes a rendered view through one eye's lens and sensor."""
        pose, lens = body @ self._eyes[eye], self._lenses[eye]
        flow = optical_flow(self._camera, view, body, pose, motion) if motion else None
        image = self._read_out(lens(view, flow, self.exposure.exposure_s), self._noise_rngs[eye], self.exposure.gain)
        return EyeCapture(self._camera, pose, image, view.person, view.part, None if flow is None else lens.skew(flow))

    def _settle_exposure(self, eye: Pose, people: Sequence[PosedMeshes], time_us: int) -> None:
        """A real camera has been running for a while before a flight's first frame."""
        for _ in range(_SETTLING_FRAMES):
            before = self.exposure.brightness
            self.exposure.meter(self._renderer.view(eye, people, brightness=before).colour)
            self.exposure.advance(time_us, settled=True)
            if abs(self.exposure.brightness / before - 1) < _SETTLED:
                break
        self._has_settled = True
