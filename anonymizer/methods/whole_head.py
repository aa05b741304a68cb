"""`--region head`: the real head is removed, and a new one with other hair is painted in its pose."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.detection.boxes import centre_of
from veilwing.anonymizer.detection.rolled_faces import upright_side
from veilwing.anonymizer.face.conditioning import face_region
from veilwing.anonymizer.face.face_record import FaceRecord
from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.face.head import Segmenter
from veilwing.anonymizer.face.head_synthesis import HeadSynthesizer
from veilwing.anonymizer.imaging.cover import box_region
from veilwing.anonymizer.methods.face_replacer import Painting
from veilwing.anonymizer.methods.semantic import FACE_FILES, Semantic
from veilwing.anonymizer.tracking import Face

_FACE_WIDTH = 0.77  # of the height of a detector's box
_SEGMENTED_FROM_PX = 22
_USUAL_HEAD = np.array([-0.12, -0.22, 0.12, 0])  # what it adds to each side of a face's box, in that box's size


class WholeHead(Semantic):
    """Replaces whole heads. Only outlines are read: the head's is filled in, and the new neck keeps the neck's."""

    _NAME = "semantic, whole head"
    _FILES = (*FACE_FILES, "segmenter.onnx", "head.onnx")

    def __init__(self, weights: Path, own_geometry: bool = False) -> None:
        super().__init__(weights, own_geometry)
        self._segmenter = Segmenter(weights)
        self._heads = HeadSynthesizer(weights, self._synthesizer.finish)

    def read(self, image: np.ndarray, face: Face) -> FaceRecord | None:
        """Extracts the face's record, with the head's outline."""
        record = super().read(image, face)
        return record and replace(record, head_outline=self._segmenter.outline(image, record.pose, face))

    def plan(self, record: FaceRecord, face: Face) -> Painting:
        """Plans a head and then a face, with the track's synthetic identity."""
        outline, new = record.head_outline, self._new_face(record, face)
        assert outline is not None
        on_head = replace(new, region=face_region(new.pose, new.landmarks), is_on_new_head=True)

        def paint(image: np.ndarray) -> None:
            self._heads.paint(image, new, face, outline)
            self._synthesizer.paint(image, on_head, face)

        return Painting([new.region, outline.head], paint)

    def cover_regions(self, image: np.ndarray, face: Face, has_time: bool) -> list[np.ndarray]:
        """Returns polygons around the face and its head. The head of a doubtful or a lost face is the safety net's."""
        if not face.paintable:
            return face.regions
        side = upright_side(face.box, face.roll)
        if side < _SEGMENTED_FROM_PX or not has_time:
            return [box_region(face.box + _USUAL_HEAD * np.tile(face.box[2:] - face.box[:2], 2))]
        rotation = cv2.Rodrigues(np.array([0.0, 0.0, face.roll]))[0]
        pose = HeadPose(rotation, _FACE_WIDTH * side, np.append(centre_of(face.box), 0))
        return [*face.regions, self._segmenter.outline(image, pose, face).head]
