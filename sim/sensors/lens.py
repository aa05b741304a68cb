"""The geometric model of one eye: lens distortion and misalignment, the rolling shutter, and motion blur."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np

from veilwing.core.calibration import StereoCalibration
from veilwing.core.camera import StereoCamera
from veilwing.sim.rendering.renderer import View
from veilwing.sim.sensors.optical_flow import CELL_PX, Window, at_pixels, cell_centres, upsampled

LENS_BLUR_PX = 0.55
# When each pixel of a 2 x 2 block is sampled, as a share of the exposure. Averaging the block then gives four samples
# of the motion blur for the price of one, and blurs about as much as a lens does (interleaved sampling, Keller and
# Heidrich, 2001).
_SAMPLE_TIMES = np.array([[-3, 1], [3, -1]], np.float32) / 8
_LONGEST_STREAK_PX = 8.0  # for those four samples to merge into one streak
_MARGIN_PX = 4 * CELL_PX
_INVERSION_STEPS = 60  # a fisheye needs them all


class Lens:
    """Warps a view, rendered with the rectified pinhole camera at mid-exposure, into what the eye's sensor receives.

    That is exact, since the two cameras differ only by a rotation and by distortion. The parts of an unrectified image
    that rectification crops are never rendered: they repeat the nearest pixel that is.
    """

    def __init__(self, camera: StereoCamera, calibration: StereoCalibration | None, eye: int, readout_s: float) -> None:
        self._size, self._centres = (camera.width, camera.height), cell_centres(camera)
        self._is_pinhole = calibration is None
        self._sources: np.ndarray = self._centres + 0.5  # for the reason that `_maps` gives
        sensor_pixels = self._centres
        if calibration:
            self._sources, sensor_pixels = _maps(camera, calibration, eye)
        # When each cell is exposed, counted from the middle row: of the sensor's image, and of the rectified one.
        self._delays_s, self._rectified_delays_s = (
            readout_s * (pixels[..., 1:] - camera.centre[1]) / camera.height
            for pixels in (self._centres, sensor_pixels)
        )
        self._sample_times = _SAMPLE_TIMES[np.ix_(np.arange(camera.height) % 2, np.arange(camera.width) % 2)]

    def __call__(self, view: View, flow: np.ndarray | None, exposure_s: float) -> np.ndarray:
        """Returns the BGR image on the sensor. `flow` is the view's `optical_flow`, or None where nothing moves."""
        if flow is None and self._is_pinhole:
            return cv2.GaussianBlur(view.colour, (3, 3), LENS_BLUR_PX)
        flow = np.zeros_like(self._sources) if flow is None else flow
        image = self._with_long_streaks_filled(view.bgra, flow * exposure_s)  # four channels warp faster than three
        flow, whole = at_pixels(flow, self._sources), np.s_[0 : self._size[1], 0 : self._size[0]]
        maps = upsampled(self._sources + _MARGIN_PX - flow * self._delays_s, whole)
        for coordinates, streak in zip(maps, upsampled(flow * exposure_s, whole)):
            cv2.accumulateProduct(streak, self._sample_times, coordinates)
        # A fifth of the pixels come from beyond the image, where `remap` is four times slower.
        before, after = _MARGIN_PX, _MARGIN_PX + CELL_PX
        padded = cv2.copyMakeBorder(image, before, after, before, after, cv2.BORDER_REPLICATE)
        samples = cv2.remap(padded, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return _block_means(cv2.cvtColor(samples, cv2.COLOR_BGRA2BGR))

    def skew(self, flow: np.ndarray) -> np.ndarray:
        """How far the rolling shutter moves each cell of the rectified image, in pixels."""
        return flow * self._rectified_delays_s

    def _with_long_streaks_filled(self, image: np.ndarray, streak: np.ndarray) -> np.ndarray:
        """Blurs an image over the gaps between the four samples. Each pass halves those gaps."""
        while (is_long := cv2.magnitude(*cv2.split(streak)) > _LONGEST_STREAK_PX)[1:-1, 1:-1].any():
            offset = streak * is_long[..., None] / 16
            before, image, sources = image, image.copy(), (self._centres - offset, self._centres + offset)
            for window in self._windows_over(is_long[1:-1, 1:-1]):
                early, late = (
                    cv2.remap(before, *upsampled(each, window), cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
                    for each in sources
                )
                image[window] = cv2.addWeighted(early, 0.5, late, 0.5, 0)
            streak = streak / 2
        return image

    def _windows_over(self, cells: np.ndarray) -> Iterator[Window]:
        """The pixels of the bounding box of each connected group of cells."""
        for outline in cv2.findContours(cells.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, width, height = (CELL_PX * each for each in cv2.boundingRect(outline))
            yield np.s_[y : min(y + height, self._size[1]), x : min(x + width, self._size[0])]


def _block_means(image: np.ndarray) -> np.ndarray:
    """Averages each pixel in place with its three neighbours above and to the left, faster than `cv2.blur` does."""
    rows = cv2.addWeighted(image[1:], 0.5, image[:-1], 0.5, 0)
    cv2.addWeighted(rows[:, 1:], 0.5, rows[:, :-1], 0.5, 0, image[1:, 1:])
    image[0], image[:, 0] = image[1], image[:, 1]
    return image


@lru_cache(maxsize=8)
def _maps(camera: StereoCamera, calibration: StereoCalibration, eye: int) -> tuple[np.ndarray, np.ndarray]:
    """The rectified coordinates of the sensor's cells, and the sensor coordinates of the rectified image's cells.

    The first are half a pixel further on, since averaging 2 x 2 blocks moves an image back by as much.
    """
    centres, to_sensor = cell_centres(camera), calibration.pixel_map(eye, _MARGIN_PX)
    highest = np.add((camera.width, camera.height), _MARGIN_PX - 1, dtype=np.float32)

    def on_sensor(pixels: np.ndarray) -> np.ndarray:
        x, y = cv2.split(pixels + _MARGIN_PX)
        return cv2.remap(to_sensor, x, y, cv2.INTER_LINEAR)

    sources = centres
    for _ in range(_INVERSION_STEPS):  # a fixed-point iteration, which suits every distortion model
        sources = (sources + centres + 0.5 - on_sensor(sources)).clip(-_MARGIN_PX, highest)
    return sources, on_sensor(centres)
