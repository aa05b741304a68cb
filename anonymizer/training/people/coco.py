"""People's annotations in COCO's keypoint format (Lin et al., 2014)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from veilwing.core.errors import InputError

ANNOTATIONS_FILE = "person_keypoints.json"
# Indices of COCO's keypoints. Each pair is the person's left and right.
NOSE, EYES, EARS, SHOULDERS, HIPS = 0, [1, 2], [3, 4], [5, 6], [11, 12]
LIMB_JOINTS = [5, 7, 9, 6, 8, 10, 11, 13, 15, 12, 14, 16]  # in the order of `maps.JOINTS`
_KEYPOINTS = 17


@dataclass(frozen=True, eq=False)
class Annotation:
    """One person, or a crowd whose members are not told apart, in pixels."""

    box: np.ndarray
    keypoints: np.ndarray  # (17, 2), and NaN where one is not labelled
    polygons: list[np.ndarray]  # of the mask, if it is labelled
    is_crowd: bool

    def scaled(self, zoom: float) -> Annotation:
        """The same annotation for a resized picture."""
        polygons = [zoom * polygon for polygon in self.polygons]
        return Annotation(zoom * self.box, zoom * self.keypoints, polygons, self.is_crowd)


class _Image(msgspec.Struct):
    id: int
    file_name: str


class _Record(msgspec.Struct):
    image_id: int
    bbox: tuple[float, float, float, float]
    keypoints: Annotated[list[float], msgspec.Meta(min_length=3 * _KEYPOINTS, max_length=3 * _KEYPOINTS)]
    segmentation: list[list[float]] | dict[str, Any] = []  # a crowd's is run-length encoded, and is not read
    iscrowd: int = 0


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Record]


def read_annotations(path: Path) -> dict[str, list[Annotation]]:
    """The annotations of each picture that the file lists, by its `file_name`."""
    try:
        stored = msgspec.json.decode(path.read_text("utf-8-sig"), type=_File)
        by_id: dict[int, list[Annotation]] = {image.id: [] for image in stored.images}
        for record in stored.annotations:
            by_id.setdefault(record.image_id, []).append(_annotation(record))
    except ValueError as error:
        raise InputError(f"{path} is not in COCO's keypoint format: {error}") from error
    return {image.file_name: by_id[image.id] for image in stored.images}


def _annotation(record: _Record) -> Annotation:
    (x, y, width, height), keypoints = record.bbox, np.reshape(record.keypoints, (-1, 3))
    polygons = record.segmentation if isinstance(record.segmentation, list) else []
    return Annotation(
        np.array([x, y, x + width, y + height]),
        np.where(keypoints[:, 2:] > 0, keypoints[:, :2], np.nan),
        [np.reshape(polygon, (-1, 2)) for polygon in polygons],
        bool(record.iscrowd),
    )
