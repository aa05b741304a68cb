"""A person recogniser that needs no model: the colours and the pattern of each part of the body."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.privacy.bodies.picture import BodyPart, BodyPicture

_HEIGHT_PX = 96
_BLACK_LEVEL = 12  # added before the logarithm, or noise would decide the hue of dark clothes
# The centres of the histogram's bins, in natural logarithms. Light scales all three channels, and so moves a colour
# only along the first axis, whose bins are therefore wide.
_BRIGHTNESS = np.linspace(3, 5.6, 6, dtype=np.float32)
_HUE = np.sinh(np.linspace(-2.6, 2.6, 9, dtype=np.float32)) / 6  # closest together near grey, where most clothes are
_CONTRAST = np.log(np.geomspace(0.02, 0.3, 4, dtype=np.float32))
_PATTERN_WEIGHT = 0.4
_PARTS = list(BodyPart)[1:]


class AppearanceRecogniser:
    """Describes each part by soft histograms of colour, and of horizontal and vertical contrast.

    The dot product of two descriptors sums the Bhattacharyya coefficients of the parts that both pictures show.
    """

    name, version = "colour and pattern", "1"

    def __call__(self, pictures: Sequence[BodyPicture]) -> np.ndarray:
        """Returns a descriptor for each picture, as rows."""
        return np.array([_descriptor(picture.cropped().shrunk(_HEIGHT_PX)) for picture in pictures])


def _descriptor(picture: BodyPicture) -> np.ndarray:
    blue, green, red = cv2.split(np.log(picture.image.astype(np.float32) + _BLACK_LEVEL))
    brightness, on_body = (blue + green + red) / 3, picture.parts > 0
    colour = [
        _soft_bins(values[on_body], centres)
        for values, centres in ((brightness, _BRIGHTNESS), (red - green, _HUE), (blue - green, _HUE))
    ]
    gradients = (cv2.Sobel(brightness, -1, dx, 1 - dx, ksize=1)[on_body] for dx in (1, 0))
    pattern = [_soft_bins(np.log(np.abs(each) + 0.01), _CONTRAST) for each in gradients]
    parts = picture.parts[on_body]
    histograms = [
        weight * _joint_histogram([axis[parts == part] for axis in axes])
        for part in _PARTS
        for axes, weight in ((colour, 1), (pattern, _PATTERN_WEIGHT))
    ]
    return np.concatenate(histograms)


def _soft_bins(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each value's (n, bins) Gaussian weights, with a sigma of half a bin."""
    bins = np.arange(len(centres), dtype=np.float32)
    return np.asarray(np.exp(-2 * np.square(np.interp(values, centres, bins).astype(np.float32)[:, None] - bins)))


def _joint_histogram(axes: Sequence[np.ndarray]) -> np.ndarray:
    """The square root of the joint distribution over the axes' bins, which has unit length. Zero for no pixels."""
    joint = axes[0]
    for axis in axes[1:-1]:
        joint = (joint[:, :, None] * axis[:, None]).reshape(len(joint), joint.shape[1] * axis.shape[1])
    counts = (joint.T @ axes[-1]).ravel()
    return np.asarray(np.sqrt(counts / max(counts.sum(), 1e-9)))
