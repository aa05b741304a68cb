"""Lee et al.'s Algorithm 2 with the networks that the `paper` preset trains: the whole head, on its own labels."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.face.attribute_extractor import AttributeExtractor
from veilwing.anonymizer.face.conditioning import face_region
from veilwing.anonymizer.face.face_record import FaceRecord
from veilwing.anonymizer.face.face_space import FaceSpace
from veilwing.anonymizer.face.head import SIZE, head_crop, head_region
from veilwing.anonymizer.imaging.cover import box_region
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import CLASSES
from veilwing.anonymizer.methods.face_replacer import FaceReplacer, Painting, name_with_hashes
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS, PictureNet, open_network
from veilwing.anonymizer.tracking import Face

PAPER_FILES = ("segmentation.onnx", "synthesis.onnx")


class PaperSemantic(FaceReplacer):
    """The `semantic` method with the paper's networks.

    The shipped parser still frames each head, and decides which get the plain cover.
    """

    def __init__(self, weights: Path) -> None:
        self.name = name_with_hashes("semantic, as in the paper", [weights / file for file in PAPER_FILES])
        self._segmenter, self._synthesizer = (
            open_network(weights / PAPER_FILES[0]),
            PictureNet(weights / PAPER_FILES[1]),
        )
        space = FaceSpace.load(SHIPPED_WEIGHTS / "face_space.npz")
        self._extractor = AttributeExtractor(SHIPPED_WEIGHTS, space, lambda *_: 0)

    def read(self, image: np.ndarray, face: Face) -> FaceRecord | None:
        """Extracts the face's record, with labels from the paper's segmentation network."""
        record = self._extractor(image, face)
        if record is None:
            return None
        patch = self._crop(record).cut(image).transpose(2, 0, 1) / np.float32(127.5) - 1
        [[probabilities]] = self._segmenter.run(None, {"input": patch[None]})
        return replace(record, labels=probabilities.argmax(axis=0).astype(np.uint8))

    def plan(self, record: FaceRecord, face: Face) -> Painting:
        """Plans a whole head, synthesized from the labels and the track's noise vector."""
        assert record.labels is not None
        labels, crop, pose = record.labels, self._crop(record), record.pose
        outline = head_region(cv2.resize(labels, (SIZE, SIZE), interpolation=cv2.INTER_NEAREST))
        noise = np.random.default_rng(face.surrogate.seed).standard_normal(self._synthesizer.shapes[1])

        def paint(image: np.ndarray) -> None:
            head = self._synthesizer(np.arange(len(CLASSES))[:, None, None] == labels, noise)
            layers = np.dstack([head, labels > 0]).astype(np.float32)
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            placed = cv2.warpAffine(layers, crop.matrix, image.shape[1::-1], flags=flags)
            image[:] = (image + placed[..., 3:] * (placed[..., :3] - image)).round().clip(0, 255)

        return Painting([face_region(pose, record.landmarks), head_crop(pose).to_picture(outline)], paint)

    def cover_regions(self, image: np.ndarray, face: Face, has_time: bool) -> list[np.ndarray]:
        """Returns a polygon that is large enough for most heads."""
        return [box_region(face.box, 1.7)]

    def _crop(self, record: FaceRecord) -> Crop:
        return replace(head_crop(record.pose), size=self._synthesizer.shapes[0][-1])
