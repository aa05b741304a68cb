"""The photometric model of a camera: exposure, gain, glare, vignetting and noise."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from veilwing.core.camera import StereoCamera
from veilwing.sim.world.world import Lighting

_GLARE_THRESHOLD = 150  # grey levels
_MID_GREY = 118  # the sRGB value of 18% grey, at which automatic exposure aims
# Lux times seconds for a correct exposure at unit gain: N^2 C / S by ISO 2720, assuming f/2, C = 250 and ISO 200.
_LUX_SECONDS = 5.0
_MAX_GAIN = 16.0
_LAG_S = 0.3  # the time constant of automatic exposure
_METERING_STEP_PX = 16
_NOISE_UNIT = 24  # the stored noise's sigma, in its 8 bits


@dataclass(frozen=True)
class Sensor:
    """Image sensor parameters. The defaults are an ideal sensor with a global shutter and a little noise."""

    noise: float = 2.0  # one sigma at unit gain, in grey levels
    exposure_s: float = 0.0  # a fixed exposure time; with 0 it is automatic, or else instantaneous
    longest_exposure_s: float = 0.0  # of automatic exposure, which 0 turns off
    readout_s: float = 0.0  # of the rolling shutter, from the first row to the last
    vignetting: float = 0.0  # the share of light lost in the corners


class AutoExposure:
    """Steers the mean grey level toward mid-grey with a first-order lag: by exposure time first, and then by gain."""

    def __init__(self, sensor: Sensor, lighting: Lighting) -> None:
        self._sensor, self._unit_s = sensor, _LUX_SECONDS / lighting.lux
        self.brightness = 1.0  # exposure time times gain, as a factor on the rendered light
        self._wanted, self._time_us = self.brightness, 0

    @property
    def exposure_s(self) -> float:
        """The present exposure time."""
        return self._sensor.exposure_s or min(self.brightness * self._unit_s, self._sensor.longest_exposure_s)

    @property
    def gain(self) -> float:
        """The present gain, from 1 up."""
        return max(self.brightness * self._unit_s / self.exposure_s, 1) if self._sensor.longest_exposure_s else 1.0

    def meter(self, image: np.ndarray) -> None:
        """Measures an image that was rendered at the present `brightness`."""
        if longest_s := self._sensor.longest_exposure_s:
            grey = max(float(image[::_METERING_STEP_PX, ::_METERING_STEP_PX].mean()), 1)
            most = _MAX_GAIN * (self._sensor.exposure_s or longest_s) / self._unit_s
            self._wanted = min(self.brightness * _MID_GREY / grey, most)

    def advance(self, time_us: int, settled: bool = False) -> None:
        """Moves toward what was last metered, for as long as has passed, or with `settled` all the way."""
        remaining = 0 if settled else math.exp(-(time_us - self._time_us) / 1e6 / _LAG_S)
        self.brightness, self._time_us = self._wanted * (self.brightness / self._wanted) ** remaining, time_us


class ImageSensor:
    """Turns the light that reaches the sensor, as a BGR image, into the image that is read out."""

    def __init__(self, camera: StereoCamera, sensor: Sensor, lighting: Lighting, rng: np.random.Generator) -> None:
        self._camera, self._sigma, self._glare = camera, sensor.noise, lighting.glare
        x, y = np.arange(camera.width) - camera.centre[0], np.arange(camera.height)[:, None] - camera.centre[1]
        falloff = 1 - sensor.vignetting * (x**2 + y**2) / math.hypot(*camera.centre) ** 2
        self._transmission = (255 * falloff[..., None] * lighting.tint).round().astype(np.uint8)
        # Drawing fresh noise costs more than rendering, so each image takes a window of one large draw.
        noise = 128 + _NOISE_UNIT * rng.standard_normal(2 * self._transmission.size, np.float32)
        self._noise = noise.round().clip(0, 255).astype(np.uint8)

    def __call__(self, image: np.ndarray, rng: np.random.Generator, gain: float = 1.0) -> np.ndarray:
        """Returns the image that is read out. Shot noise dominates, so its sigma goes with the root of `gain`."""
        image = cv2.multiply(image, self._transmission, scale=1 / 255)
        if self._glare:
            image = self._with_glare(image)
        start, weight = rng.integers(image.size), self._sigma * math.sqrt(gain) / _NOISE_UNIT
        noise = self._noise[start : start + image.size].reshape(image.shape)
        return cv2.addWeighted(image, 1, noise, weight, -128 * weight)

    def _with_glare(self, image: np.ndarray) -> np.ndarray:
        bright = (image[::16, ::16] - np.float32(_GLARE_THRESHOLD)).clip(0) * (255 / (255 - _GLARE_THRESHOLD))
        spread = sum(cv2.GaussianBlur(bright, (0, 0), self._camera.focal_px / each) for each in (400, 60))
        veil = cv2.convertScaleAbs(np.asarray(spread), alpha=self._glare)
        return cv2.add(image, cv2.resize(veil, image.shape[1::-1]))
