"""Labelling a folder of photographs for the person network."""

from __future__ import annotations

from pathlib import Path

import cv2
from rich.progress import track

from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.footage.pictures import pictures_under, read_picture
from veilwing.anonymizer.models.runtime import sha256
from veilwing.anonymizer.training.people.coco import ANNOTATIONS_FILE, read_annotations
from veilwing.anonymizer.training.people.labels import LabelledPicture, is_stored, store
from veilwing.anonymizer.training.people.teachers import PeopleTeacher

_LONGEST_PX = 640


def labelled_photographs(folder: Path, models: Path, out: Path) -> list[LabelledPicture]:
    """Labels every picture under `folder`. Labels are kept in `out`, and reused while their sources are unchanged."""
    teacher, pictures = PeopleTeacher(models, load_detector("yunet", models)), []
    file = folder / ANNOTATIONS_FILE
    annotated, ending = (read_annotations(file), f"-{sha256(file)[:8]}-annotated") if file.exists() else ({}, "")
    for path in track(pictures_under(folder), "Labelling people"):
        annotations = annotated.get(path.relative_to(folder).as_posix())
        stem = out / (sha256(path)[:20] + ("" if annotations is None else ending))
        if not is_stored(stem):
            image = read_picture(path)
            zoom = min(_LONGEST_PX / max(image.shape), 1)
            image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            if annotations is None:
                store(stem, image, *teacher.label(image))
            else:
                store(stem, image, *teacher.label_annotated(image, [each.scaled(zoom) for each in annotations]))
        pictures.append(LabelledPicture.load(stem))
    return pictures
