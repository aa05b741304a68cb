"""The `semantic` method, after Lee et al. (2021): parse each face into labels, and synthesize another."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from veilwing.anonymizer.face.attribute_extractor import AttributeExtractor
from veilwing.anonymizer.face.emotion_label import EmotionLabel
from veilwing.anonymizer.face.face_record import FaceRecord
from veilwing.anonymizer.face.synthesis import NewFace, Synthesizer, new_face
from veilwing.anonymizer.methods.face_replacer import FaceReplacer, Painting, name_with_hashes
from veilwing.anonymizer.tracking import Face

FACE_FILES = ("parser.onnx", "emotion.onnx", "generator.onnx", "detail.onnx", "face_space.npz")


class Semantic(FaceReplacer):
    """Replaces each face with one synthesized from its pose, expression and skin tone."""

    _NAME = "semantic"
    _FILES: tuple[str, ...] = FACE_FILES

    def __init__(self, weights: Path, own_geometry: bool = False) -> None:
        """With `own_geometry`, the new face is drawn on the person's own landmarks, as in the paper."""
        small, eyelids = (list(weights.glob(file)) for file in ("small.onnx", "eyelids.onnx"))  # optional
        name = f"{self._NAME}, own geometry" if own_geometry else self._NAME
        self.name = name_with_hashes(name, [weights / file for file in self._FILES] + small + eyelids)
        self._synthesizer, self._own_geometry = Synthesizer(weights, *small), own_geometry
        self._reader = AttributeExtractor(
            weights, self._synthesizer.space, lambda emotion, last: EmotionLabel.of(emotion.scores, last)
        )

    def read(self, image: np.ndarray, face: Face) -> FaceRecord | None:
        """Extracts the face's record, with an `EmotionLabel` as the label."""
        return self._reader(image, face)

    def plan(self, record: FaceRecord, face: Face) -> Painting:
        """Plans a face with the track's synthetic identity."""
        new = self._new_face(record, face)
        return Painting([new.region], lambda image: self._synthesizer.paint(image, new, face))

    def _new_face(self, record: FaceRecord, face: Face) -> NewFace:
        space, surrogate = self._synthesizer.space, face.surrogate
        gestures = space.gestures(record.pose, record.landmarks)
        expression = space.expression(gestures, surrogate.smooth_expression(space.moods[record.emotion], face.time_us))
        identity = self._synthesizer.identity(surrogate.seed)
        new = new_face(space, record.pose, expression, identity, record.tone, record.landmarks)
        landmarks = record.landmarks if self._own_geometry else new.landmarks
        return replace(
            new, landmarks=landmarks, eyes_closed=record.eyes_closed, elapsed_us=face.temporal_filter.elapsed_us
        )
