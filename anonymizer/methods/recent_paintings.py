"""Moving a new face along with the real one for a few frames, which costs far less than reading and painting it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.detection.boxes import centre_of, longer_side
from veilwing.anonymizer.imaging.cover import placed_at, window
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import differing
from veilwing.anonymizer.methods.covered_image import Paint
from veilwing.anonymizer.reuse_cache import LONGEST_PERIOD_US, ReuseCache
from veilwing.anonymizer.tracking import Face

_TEMPLATE_PX = 32
# The least correlation with the template for a painting to be reused: up to LONGEST_PERIOD_US of age, and beyond.
_ALIKE, _UNCHANGED = 0.95, 0.98
_MOST_OFFSET_PX = 5  # in the template, between where the detector and the alignment put the face
_CROP_PX = _TEMPLATE_PX + 2 * _MOST_OFFSET_PX  # so that all of the template is compared at any offset
_ITERATIONS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)
_NO_MASK = np.ones((_CROP_PX, _CROP_PX), np.uint8)
_TAPS = np.arange(-3, 4)  # of the Lanczos filter that shifts a sprite by a fraction of a pixel
_REACH = 1.3  # of a new head beyond the real face's box, in that box's size


@dataclass(eq=False)
class _Sprite:
    """The pixels that one painting changed."""

    corner: np.ndarray
    image: np.ndarray
    mask: np.ndarray

    def paste(self, target: np.ndarray, shift: np.ndarray) -> None:
        """Draws it `shift` pixels from where it was. Rounding would make it shake, and bilinear sampling blur it."""
        corner, offsets = self.corner + shift.round().astype(int), _TAPS + (shift - shift.round())[:, None]
        lanczos = np.sinc(offsets) * np.sinc(offsets / _TAPS.max())
        image = cv2.sepFilter2D(self.image, -1, *(lanczos / lanczos.sum(axis=1, keepdims=True)))
        area, own = placed_at(corner, self.mask.shape, target.shape)
        if (patch := target[area]).size:
            cv2.copyTo(image[own], self.mask[own], patch)


@dataclass(eq=False)
class _Entry:
    crop: Crop
    template: np.ndarray  # the real face, which only ever gives a shift
    regions: Sequence[np.ndarray]
    is_painted: bool  # or else it has a plain cover
    sprite: _Sprite | None = None  # once it has been painted

    def paste(self, target: np.ndarray, shift: np.ndarray) -> None:
        if self.sprite:
            self.sprite.paste(target, shift)


class RecentPaintings(ReuseCache[_Entry]):
    """How each face of one eye's last frames was concealed."""

    def moved(self, image: np.ndarray, face: Face) -> tuple[Sequence[np.ndarray], Paint | None] | None:
        """The face's last regions and new face, shifted to where it is now. None if it has changed in any other way."""
        if face.surrogate not in self._entries:
            return None
        drawn_us, entry = self._entries[face.surrogate]
        crop = replace(entry.crop, centre=centre_of(face.box))
        centred = np.array([[1, 0, _MOST_OFFSET_PX], [0, 1, _MOST_OFFSET_PX]], np.float32)
        try:
            correlation, warp = cv2.findTransformECC(
                entry.template, _grey(crop, image), centred, cv2.MOTION_TRANSLATION, _ITERATIONS, _NO_MASK, 1
            )
        except cv2.error:  # it does not converge
            return None
        offset = warp[:, 2] - _MOST_OFFSET_PX
        least = _ALIKE if face.time_us - drawn_us <= LONGEST_PERIOD_US else _UNCHANGED
        if not (correlation >= least and np.abs(offset).max() <= _MOST_OFFSET_PX):
            return None
        shift = crop.centre + offset / crop.zoom - entry.crop.centre
        if not _is_inside(entry.regions[0] + shift, image.shape):
            return None
        paint = partial(entry.paste, shift=shift) if entry.is_painted else None
        return [region + shift for region in entry.regions], paint

    def add(self, image: np.ndarray, face: Face, regions: Sequence[np.ndarray], paint: Paint | None) -> Paint | None:
        """Remembers how a face of the raw image is concealed. Returns the `paint` to call, which keeps its result."""
        self._entries.pop(face.surrogate, None)
        if not (self._is_fast and _is_inside(regions[0], image.shape)):
            return paint
        area, corner = window(face.box.reshape(2, 2), image.shape, _REACH * longer_side(face.box))
        crop = Crop(centre_of(face.box), longer_side(face.box) * _CROP_PX / _TEMPLATE_PX, _CROP_PX)
        template = _grey(crop, image)[_MOST_OFFSET_PX:-_MOST_OFFSET_PX, _MOST_OFFSET_PX:-_MOST_OFFSET_PX]
        entry = _Entry(crop, template, regions, is_painted=paint is not None)
        self._entries[face.surrogate] = face.time_us, entry

        def paint_and_keep(target: np.ndarray) -> None:
            assert paint
            before = target[area].copy()
            paint(target)
            changes = differing(before, target[area])
            x, y, width, height = cv2.boundingRect(changes)
            own = np.s_[y : y + height, x : x + width]
            if width:  # in a black image a new face can equal its cover, and an empty sprite cannot be filtered
                entry.sprite = _Sprite(corner + (x, y), target[area][own].copy(), changes[own].copy())

        return paint and paint_and_keep


def _is_inside(region: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Whether a face's region lies wholly in the image. The rest of a cut face would come in unpainted."""
    return bool((region >= 0).all() and (region < shape[1::-1]).all())


def _grey(crop: Crop, image: np.ndarray) -> np.ndarray:
    """It is blurred here, since the alignment's own blur would mirror the template's rim and bias the shift."""
    return cv2.GaussianBlur(cv2.cvtColor(crop.cut(image), cv2.COLOR_BGR2GRAY).astype(np.float32), (5, 5), 0)
