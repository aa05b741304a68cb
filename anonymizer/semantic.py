"""The `semantic` method, after Lee et al. (2021): parse each face into labels, and synthesize another."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Sequence

import cv2
import numpy as np

from anonymizer.cover import box_region, covered
from anonymizer.draft import face_crop
from anonymizer.parsing import Parser
from anonymizer.record import FaceRecord, Tone
from anonymizer.runtime import sha256
from anonymizer.synthesis import Synthesizer
from anonymizer.tracking import Face
from veilwing_core.errors import InputError

WEIGHT_FILES = ("parser.onnx", "generator.onnx", "face_space.npz")
_SMALLEST_BOX_HEIGHT_PX = 22
_MOST_DOUBT = 0.022
_MOST_TURN_DEG = 48  # about 60 in truth: the parser, like its teacher, understates large turns
_LEAST_BOX_COVERED = 0.85


class Semantic:
    def __init__(self, weights: Path) -> None:
        for name in WEIGHT_FILES:
            if not (weights / name).is_file():
                raise InputError(f"{weights} has no {name}. Name a folder that `veilwing train` has written.")
        self.name = f"semantic ({', '.join(f'{name} {sha256(weights / name)[:12]}' for name in WEIGHT_FILES)})"
        self._parser, self._synthesizer = Parser(weights), Synthesizer(weights)

    def conceal(self, image: np.ndarray, faces: Sequence[Face], deadline: float = np.inf) -> np.ndarray:
        """Covers every face first and paints afterwards, so whatever is not painted stays covered."""
        regions, to_paint = [], []
        for face in sorted(faces, key=lambda face: face.box[3] - face.box[1]):  # far faces first
            region = box_region(face.box)
            record = self.read(image, face) if time.perf_counter() < deadline else None
            if record is not None:
                identity = self._synthesizer.space.identity(face.persona.seed)
                fitted = self._synthesizer.region(record, identity)
                if _share_inside(box_region(face.box, 0.85), fitted) >= _LEAST_BOX_COVERED:
                    region = fitted
                    to_paint.append((record, identity))
            regions.append(region)
        result = covered(image, regions)
        for record, identity in to_paint:
            if time.perf_counter() < deadline:
                self._synthesizer.paint(result, record, identity)
        return result

    def read(self, image: np.ndarray, face: Face) -> FaceRecord | None:
        """The only look inside a face. None if it is doubtful, too small, badly parsed or turned away."""
        if not face.paintable or face.box[3] - face.box[1] < _SMALLEST_BOX_HEIGHT_PX:
            return None
        parse = self._parser(image, face.box)
        pose, _ = self._synthesizer.space.read(parse.landmarks)
        if parse.doubt > _MOST_DOUBT or pose.turn_deg > _MOST_TURN_DEG:
            return None
        crop = face_crop(pose)
        face.persona.tone = Tone.of(crop.cut(image), crop.to_crop(parse.landmarks), face.persona.tone)
        return FaceRecord(parse.landmarks, face.persona.tone)


def _share_inside(inner: np.ndarray, outer: np.ndarray) -> float:
    inner, outer = inner.astype(np.float32), outer.astype(np.float32)
    return cv2.intersectConvexConvex(inner, outer)[0] / cv2.contourArea(inner)
