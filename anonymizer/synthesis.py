"""The synthesizer: paints a new face into a region that has already been covered."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from anonymizer.cover import window
from anonymizer.crop import Crop
from anonymizer.draft import SIZE, face_crop, face_region, generator_input
from anonymizer.face_space import FaceSpace
from anonymizer.raster import polygon_mask
from anonymizer.record import FaceRecord
from anonymizer.runtime import open_network

_FEATHER_FACE_WIDTHS = 0.03


class Synthesizer:
    def __init__(self, weights: Path) -> None:
        self._generator = open_network(weights / "generator.onnx")
        self.space = FaceSpace.load(weights / "face_space.npz")

    def region(self, record: FaceRecord, identity: np.ndarray) -> np.ndarray:
        """The polygon that must be covered before `paint`."""
        pose, expression = self.space.read(record.landmarks)
        return face_region(pose, record.landmarks, self.space.landmarks(pose, expression, identity))

    def paint(self, covered: np.ndarray, record: FaceRecord, identity: np.ndarray) -> None:
        """Draws into `covered`. Of the record's landmarks only pose, expression and extent are used."""
        pose, expression = self.space.read(record.landmarks)
        crop, region = face_crop(pose), self.region(record, identity)
        borrowed = crop.to_crop(self.space.landmarks(pose, expression, identity))
        texture = self.space.texture(expression, record.tone, identity)
        given = generator_input(self.space, crop.cut(covered), crop.to_crop(region), borrowed, texture, record.tone)
        face = (self._generator.run(None, {"input": given[None]})[0][0].transpose(1, 2, 0) + 1) * 127.5
        _blend(covered, np.ascontiguousarray(face), crop, region, _FEATHER_FACE_WIDTHS * pose.face_width_px)


def _blend(image: np.ndarray, face: np.ndarray, crop: Crop, region: np.ndarray, feather_px: float) -> None:
    """The region is wholly the generator's; the fade lies outside it."""
    area, corner = window(region, image.shape, feather_px + 1)
    patch = image[area]
    if not patch.size:
        return
    if crop.zoom > 1.2:  # a small face, which would alias
        face = cv2.GaussianBlur(face, (0, 0), 0.4 * crop.zoom)
    to_crop = Crop(crop.centre - corner, crop.side, SIZE, crop.roll).matrix
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    placed = cv2.warpAffine(face, to_crop, patch.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    outside = cv2.distanceTransform(1 - polygon_mask(region - corner, patch.shape), cv2.DIST_L2, 3)
    share = (1 - outside / (feather_px + 1)).clip(0, 1)[..., None]
    patch[:] = (patch + share * (placed - patch)).round().clip(0, 255)
