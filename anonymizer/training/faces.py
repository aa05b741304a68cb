"""The labelled training set."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.progress import track

from anonymizer.detection import SURE, Detector
from anonymizer.footage.pictures import pictures_under, read_picture
from anonymizer.landmarks import mirrored
from anonymizer.training.teacher import Teacher
from veilwing_core.files import written_whole


@dataclass(frozen=True, eq=False)
class Face:
    image: np.ndarray
    box: np.ndarray
    landmarks: np.ndarray

    def flipped(self) -> Face:
        width = self.image.shape[1]
        x0, y0, x1, y1 = self.box
        box = np.array([width - x1, y0, width - x0, y1])
        return Face(np.ascontiguousarray(self.image[:, ::-1]), box, mirrored(self.landmarks, width))


def labelled_faces(folder: Path, detector: Detector, teacher: Teacher, store: Path) -> list[Face]:
    """The largest face of each picture. Labels are kept in `store`, so a resumed run reads them."""
    labels = json.loads(store.read_text()) if store.exists() else {}
    faces = []
    for path in track(pictures_under(folder), "Labelling"):
        image = read_picture(path)
        name = path.relative_to(folder).as_posix()
        if name not in labels:
            labels[name] = _label(image, detector, teacher)
        if labels[name]:
            faces.append(Face(image, *(np.array(part) for part in labels[name])))
    with written_whole(store) as partial:
        partial.write_text(json.dumps(labels))
    return faces


def _label(image: np.ndarray, detector: Detector, teacher: Teacher) -> list[list[float]] | None:
    sure = [face for face in detector(image) if face.score >= SURE]
    if not sure:
        return None
    face = max(sure, key=lambda face: face.box[3] - face.box[1])
    landmarks = teacher.label(image, face)
    return None if landmarks is None else [face.box.round(2).tolist(), landmarks.round(2).tolist()]
