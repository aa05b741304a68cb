"""Converts still images to 8-bit BGR for the anonymizer, and writes back only the pixels that it changed."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from veilwing.anonymizer.footage.picture_tags import PictureTags
from veilwing.anonymizer.footage.pictures import as_bgr, flatten_alpha
from veilwing.anonymizer.imaging.raster import differing
from veilwing.core.frames import AnonymizedFrame

_UNSEEN_ALPHA = 16
_MODES = {  # the other formats hold all
    **dict.fromkeys(("JPEG", "BMP"), ("L", "RGB")),
    **dict.fromkeys(("WEBP", "AVIF", "HEIF"), ("L", "LA", "RGB", "RGBA")),
    "PPM": ("L", "I;16", "RGB"),
}
_LOSSY = ("JPEG", "WEBP", "AVIF", "HEIF")


def changed_mask(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Returns the dilated mask of changed pixels.

    A new pixel can equal the old one by chance, and would keep its low-order bits.
    """
    return cv2.dilate(differing(before, after), np.ones((5, 5), np.uint8)) > 0


class Levels:
    """Stretches 16-bit pixels over 8 bits, and back. Many cameras use too thin a part of the range to show a face."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._low, high = map(float, np.quantile(pixels, (0.001, 0.999)) if pixels.itemsize > 1 else (0, 255))
        self._step = max(high - self._low, 1) / 255

    def to_8_bit(self, pixels: np.ndarray) -> np.ndarray:
        """Converts pixels to uint8. Those that are 8-bit already are returned as they are."""
        if pixels.itemsize == 1:
            return pixels
        return ((pixels - self._low) / self._step).round().clip(0, 255).astype(np.uint8)

    def stored(self, values: np.ndarray) -> np.ndarray:
        """Converts 8-bit values back to the original range."""
        return (self._low + self._step * values).round()


class Still:
    """A still image at its original depth and alpha, with an 8-bit BGR version in `image`."""

    def __init__(self, picture: Image.Image, keep_location: bool = False) -> None:
        """Takes what `open_picture` gives."""
        self._tags = PictureTags(picture, keep_location)
        self._profile, self._mode = picture.info.get("icc_profile"), picture.mode
        self._pixels = np.array(picture).reshape(picture.height, picture.width, -1)
        self._levels = Levels(self._pixels)
        if self._mode == "I;16":
            picture = Image.fromarray(self._levels.to_8_bit(self._pixels[..., 0]))
        if self._mode.endswith("A"):
            self._pixels[self._pixels[..., -1] < _UNSEEN_ALPHA] = 0  # colour that nobody sees can still hold a face
            plainer = self._pixels.copy()
            plainer[..., -1] = np.sqrt(255.0 * plainer[..., -1]).round()  # and so can colour that is hardly seen
            picture = Image.fromarray(plainer)
        self.image = cv2.cvtColor(self._pixels, cv2.COLOR_RGB2BGR) if self._mode == "RGB" else as_bgr(picture)

    def save(self, frame: AnonymizedFrame, target: Path | BinaryIO, kind: str) -> None:
        """Writes the image with the changes in `frame`, in Pillow's format `kind`.

        It keeps the colour profile and the `PictureTags`, and no other metadata.
        """
        [new], pixels = frame.images, self._pixels.copy()
        where = np.unravel_index(np.flatnonzero(changed_mask(self.image, new)), new.shape[:2])
        colour = new[..., ::-1] if self._mode.startswith("RGB") else cv2.cvtColor(new, cv2.COLOR_BGR2GRAY)[..., None]
        pixels[..., : colour.shape[2]][where] = self._levels.stored(colour[where])
        if self._mode.endswith("A"):  # a face can be drawn in transparency alone, so only its silhouette stays
            silhouette = cv2.morphologyEx(
                pixels[..., -1], cv2.MORPH_CLOSE, np.ones((1 + min(new.shape[:2]) // 16,) * 2)
            )
            pixels[..., -1][where] = 255 * (silhouette[where] > 0)
            pixels[pixels[..., -1] == 0] = 0
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        if picture.mode not in _MODES.get(kind, [picture.mode]):
            picture = flatten_alpha(picture)
        options = {**self._tags.save_options(kind), **({"quality": 95} if kind in _LOSSY else {})}
        picture.save(target, kind, icc_profile=self._profile, **options)
