"""One eye's image with its labels, which are moved to where the rolling shutter shows each pixel."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from veilwing.core.camera import StereoCamera
from veilwing.core.pose import Pose
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.sensors.optical_flow import Window, at_pixels, cell_centres, upsampled


@dataclass(frozen=True, eq=False)
class Labels:
    """The label maps of `View`, for a window of the rectified image."""

    person: np.ndarray
    part: np.ndarray
    corner: tuple[int, int]  # the (x, y) of their top left pixel in the image


@dataclass(frozen=True, eq=False)
class EyeCapture:
    """One eye's image, with its ground truth. The truth is in the pixels of the rectified image."""

    camera: StereoCamera  # after rectification
    pose: Pose  # of the rectified camera in the world, at the middle of the middle row's exposure
    image: np.ndarray  # BGR; unrectified if the rig has a calibration
    rendered_person: np.ndarray  # as in `View`: what a global shutter would show
    rendered_part: np.ndarray
    skew: np.ndarray | None = None  # of the rolling shutter, in pixels, on the cells of `optical_flow`

    def skewed(self, pixels: np.ndarray) -> np.ndarray:
        """Moves the pinhole projections (n, 2) of visible points to where the rolling shutter shows them."""
        return pixels if self.skew is None else pixels + at_pixels(self.skew, np.nan_to_num(pixels)[None])[0]

    def labels(self, least: Part = Part.SCENERY) -> Labels:
        """The labels of a window that holds every pixel of the part `least` and of all later ones. It may be empty."""
        x, y, width, height = cv2.boundingRect((self.rendered_part >= least.value).view(np.uint8))
        reach = 0 if self.skew is None or not width else int(np.abs(self.skew).max() + 0.5)
        rows = slice(max(y - reach, 0), min(y + height + reach, self.camera.height))
        window = rows, slice(max(x - reach, 0), min(x + width + reach, self.camera.width))
        rendered = self.rendered_person, self.rendered_part
        person, part = self._skewed_maps(rendered, window) if reach else (each[window] for each in rendered)
        return Labels(person, part, (window[1].start, window[0].start))

    def _skewed_maps(self, rendered: tuple[np.ndarray, ...], window: Window) -> list[np.ndarray]:
        maps = upsampled(cell_centres(self.camera) - self.skew, window)
        return [cv2.remap(each, *maps, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE) for each in rendered]
