"""Extracts landmarks, head pose, emotion, skin tone and closed eyes. The synthesizer never reads a face's pixels."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Optional

import numpy as np

from veilwing.anonymizer.detection.rolled_faces import upright_side
from veilwing.anonymizer.face.conditioning import SMALL_SIZE, face_crop, is_small
from veilwing.anonymizer.face.emotion import Emotion, EmotionNet
from veilwing.anonymizer.face.emotion_label import decision_margin
from veilwing.anonymizer.face.eyelids import EyelidNet
from veilwing.anonymizer.face.face_record import FaceRecord
from veilwing.anonymizer.face.face_space import FaceSpace, HeadPose
from veilwing.anonymizer.face.landmark_parser import Parser
from veilwing.anonymizer.face.landmarks import five_points
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.tracking import Face

_SMALLEST_BOX_HEIGHT_PX = 22
_MAX_LANDMARK_ERROR = 0.022
# About 60 degrees in truth. The parser, like its teacher, understates large turns, and most when it is uncertain.
_MAX_TURN_DEG, _DEG_PER_LANDMARK_ERROR = 59, 850
_PAINTED_AGAIN_BELOW = 0.93  # of those limits, or a face near them would flip between painted and covered
_READ_EVERY_US = 190_000  # skin tone and emotion change more slowly than frames come
# A slight smile is read differently in each framing. A small face is too coarse to show one, and in a track
# the emotion is read again soon.
_VIEWS, _SMALL_VIEWS = ((1, 1), (1.075, -1), (1, -1), (1.075, 1)), ((1.04, 1),)
_DECISIVE_MARGIN = 2  # summed over the views so far; further ones hardly ever change the label

EmotionClassifier = Callable[[Emotion, Optional[int]], int]  # also given the track's last label


class AttributeExtractor:
    """Reduces a face to a `FaceRecord`."""

    def __init__(self, weights: Path, space: FaceSpace, label: EmotionClassifier) -> None:
        self._parser, self._emotion = Parser(weights), EmotionNet(weights / "emotion.onnx")
        self._space, self._label = space, label
        self._eyelids = EyelidNet(weights / "eyelids.onnx") if (weights / "eyelids.onnx").is_file() else None

    def __call__(self, image: np.ndarray, face: Face) -> FaceRecord | None:
        """Returns the face's record, or None if it is unconfirmed, too small, badly parsed or turned away."""
        if not face.paintable or upright_side(face.box, face.roll) < _SMALLEST_BOX_HEIGHT_PX:
            return None
        parse, surrogate, memory = self._parser(image, face.box, face.roll), face.surrogate, face.temporal_filter
        landmarks = memory.smooth_landmarks(parse.landmarks, face.time_us)
        pose = HeadPose.fit(self._space.neutral, landmarks)
        share_of_limit = max(
            parse.doubt / _MAX_LANDMARK_ERROR, (pose.turn_deg + _DEG_PER_LANDMARK_ERROR * parse.doubt) / _MAX_TURN_DEG
        )
        memory.is_covered = share_of_limit > (_PAINTED_AGAIN_BELOW if memory.is_covered else 1)
        if memory.is_covered:
            return None
        since_us = -1 if surrogate.read_us is None else face.time_us - surrogate.read_us
        if not (0 < since_us < _READ_EVERY_US or (since_us == 0 and face.eye)):  # the other eye saw the same
            views = _SMALL_VIEWS if is_small(pose) else _VIEWS[:2] if since_us > 0 else _VIEWS
            for count, emotion in enumerate(self._emotion.running_means(image, five_points(landmarks), views), 1):
                if count * decision_margin(emotion.scores) > _DECISIVE_MARGIN:
                    break
            crop = face_crop(pose, SMALL_SIZE)
            surrogate.tone = Tone.of(crop.cut(image), crop.to_crop(landmarks), surrogate.tone)
            surrogate.emotion, surrogate.read_us = self._label(emotion, surrogate.emotion), face.time_us
        assert surrogate.tone is not None and surrogate.emotion is not None
        if self._eyelids and not (face.eye and surrogate.eyes_read_us == face.time_us):  # both images must agree
            surrogate.eyes_closed = self._eyelids.are_closed(image, landmarks, surrogate.eyes_closed)
            surrogate.eyes_read_us = face.time_us
        return FaceRecord(landmarks, pose, surrogate.tone, surrogate.emotion, surrogate.eyes_closed)
