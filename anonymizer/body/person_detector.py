"""Finding whole people: their boxes, masks, heads and joints."""

from __future__ import annotations

import math
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.body.decoding import Maps, decode, with_edge_patches
from veilwing.anonymizer.body.person import PeopleFound
from veilwing.anonymizer.imaging.lighting import correct_exposure
from veilwing.anonymizer.models.providers import ShapeProfile
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS, as_tensor, open_network, sha256
from veilwing.core.errors import InputError

FILE_NAME = "people.onnx"
# For heads alone, whoever has a face of 10 px is still found at this zoom.
_HEADS_ZOOM, _HEADS_PIXELS, _BODIES_PIXELS, _STILL_PIXELS = 2 / 3, 260_000, 530_000, 2_200_000
_SMALL_IMAGE_PX = 256  # is never shrunk
_SMALLEST_PASS_PX = 190  # an image of this size has nobody who needs it halved
_LONGEST_PX = 2368
_PROFILE = ShapeProfile((32, 32), (384, 672), (_LONGEST_PX, _LONGEST_PX))
_PADDING = (128, 128, 128)


class PersonDetector:
    """The person network, with the image sizes at which it runs."""

    def __init__(self, path: Path, whole_people: bool) -> None:
        """With `whole_people` it runs at a higher resolution, to find those who are too small to show a face."""
        self.name = f"{path.name} {sha256(path)[:12]}"
        self._session, self.whole_people = open_network(path, _PROFILE), whole_people
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        has_free_size = len(inputs[0].shape) == 4 and not any(isinstance(side, int) for side in inputs[0].shape[2:])
        if not has_free_size or outputs[0].shape[1:2] != [maps.CHANNELS]:
            raise InputError(
                f"{path} is not a person network: it must take images of any size, and give {maps.CHANNELS} maps. "
                "`veilwing train --preset people` makes one."
            )
        self._input = inputs[0].name

    def __call__(self, image: np.ndarray, thorough: bool = False) -> PeopleFound:
        """Finds the people in a BGR image. `thorough` is for a still, and searches it at several sizes."""
        height, width = image.shape[:2]
        zoom, pixels = (1, _BODIES_PIXELS) if self.whole_people else (_HEADS_ZOOM, _HEADS_PIXELS)
        if thorough:
            zoom, pixels = 1, _STILL_PIXELS
        zoom = min(max(zoom, _SMALL_IMAGE_PX / max(height, width)), 1, math.sqrt(pixels / (height * width)))
        zoom = min(zoom, _LONGEST_PX / max(height, width))
        lit = correct_exposure(_resized(image, zoom))
        passes = [self._run(lit, zoom)]
        while max(lit.shape) > _SMALLEST_PASS_PX and (thorough or passes[-1].has_large_people()):
            lit = _resized(lit, 0.5)
            passes.append(self._run(lit, passes[-1].zoom / 2))
        found = decode(passes, (width, height))
        return with_edge_patches(found) if self.whole_people else found

    def _run(self, image: np.ndarray, zoom: float) -> Maps:
        below, right = (-side % maps.SIDE_MULTIPLE for side in image.shape[:2])
        padded = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=_PADDING)
        return Maps(self._session.run(None, {self._input: as_tensor(padded)})[0][0], zoom)


def load_person_detector(models: Path | None, whole_people: bool = False) -> PersonDetector:
    """Opens the person network of the models folder, or else the shipped one."""
    folder = models if models and (models / FILE_NAME).is_file() else SHIPPED_WEIGHTS
    return PersonDetector(folder / FILE_NAME, whole_people)


def _resized(image: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(round(zoom * side), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom <= 0.5 else cv2.INTER_LINEAR)
