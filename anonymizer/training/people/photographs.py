"""Labelling a folder of photographs for the person network."""

from __future__ import annotations

from pathlib import Path

import cv2
from rich.progress import track

from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.footage.pictures import pictures_under, read_picture
from veilwing.anonymizer.models.runtime import sha256
from veilwing.anonymizer.training.people.labels import LabelledPicture, is_stored, store
from veilwing.anonymizer.training.people.teachers import PeopleTeacher

_LONGEST_PX = 512


def labelled_photographs(folder: Path, models: Path, out: Path) -> list[LabelledPicture]:
    """Labels every picture under `folder`. The labels are kept in `out`, by the picture's content, and used again."""
    teacher, pictures = PeopleTeacher(models, load_detector("yunet", models)), []
    for path in track(pictures_under(folder), "Labelling people"):
        stem = out / sha256(path)[:20]
        if not is_stored(stem):
            image = read_picture(path)
            if (zoom := _LONGEST_PX / max(image.shape)) < 1:
                image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            store(stem, image, *teacher.label(image))
        pictures.append(LabelledPicture.load(stem))
    return pictures
