"""The attackers' person recognisers. They score the anonymizer, and never take part in training it."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol, Sequence

import cv2
import numpy as np

from veilwing.anonymizer.models.runtime import open_network, sha256
from veilwing.anonymizer.privacy.bodies.appearance import AppearanceRecogniser
from veilwing.anonymizer.privacy.bodies.picture import BodyPicture

_IMAGENET_MEAN = np.array([123.675, 116.28, 103.53], np.float32)  # RGB
_IMAGENET_SIGMA = np.array([58.395, 57.12, 57.375], np.float32)


class PersonRecogniser(Protocol):
    """A person re-identification model. `version` identifies its weights."""

    name: str
    version: str

    def __call__(self, pictures: Sequence[BodyPicture]) -> np.ndarray:
        """Returns an embedding for each picture, as rows. A larger dot product means a closer match."""


class OnnxPersonRecogniser:
    """A re-identification network from an ONNX file. `fits` says whether it maps an upright crop to one vector."""

    def __init__(self, path: Path) -> None:
        self.name, self.version = path.stem, f"sha256 {sha256(path)[:12]}"
        self._session = open_network(path)
        self._input, output = self._session.get_inputs()[0], self._session.get_outputs()[0]
        batch, *shape = self._input.shape
        is_colour_image = len(shape) == 3 and shape[0] == 3 and all(isinstance(side, int) for side in shape)
        self.fits = is_colour_image and shape[1] >= 2 * shape[2] and len(output.shape) == 2
        self._batch = batch if isinstance(batch, int) else 1

    def __call__(self, pictures: Sequence[BodyPicture]) -> np.ndarray:
        """Returns an embedding of unit length for each picture's bounding box."""
        batches = (pictures[start : start + self._batch] for start in range(0, len(pictures), self._batch))
        embeddings = np.vstack([self._embed(batch) for batch in batches])
        return np.asarray(embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-9))

    def _embed(self, pictures: Sequence[BodyPicture]) -> np.ndarray:
        crops = np.array([cv2.resize(each.cropped().image, self._input.shape[:1:-1]) for each in pictures])
        rgb = ((crops[..., ::-1] - _IMAGENET_MEAN) / _IMAGENET_SIGMA).transpose(0, 3, 1, 2)
        full_batch = np.resize(rgb, (self._batch, *rgb.shape[1:]))
        return self._session.run(None, {self._input.name: full_batch})[0][: len(pictures)]


def load_person_recognisers(models: Path | None) -> list[PersonRecogniser]:
    """The recogniser of colour and pattern, and each re-identification model in the folder."""
    networks = map(OnnxPersonRecogniser, sorted(models.glob("*.onnx")) if models else [])
    return [AppearanceRecogniser(), *{each.version: each for each in networks if each.fits}.values()]
