"""What every method that paints new faces shares: cover all first, then paint what can be painted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.detection.boxes import longer_side
from veilwing.anonymizer.face.face_record import FaceRecord
from veilwing.anonymizer.face.landmarks import five_points
from veilwing.anonymizer.imaging.cover import box_region, covered
from veilwing.anonymizer.methods.covered_image import CoveredImage, Paint
from veilwing.anonymizer.methods.recent_paintings import RecentPaintings
from veilwing.anonymizer.models.runtime import sha256
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face
from veilwing.core.clock import Workload
from veilwing.core.errors import InputError
from veilwing.core.frames import megapixels

_LEAST_BOX_COVERED = 0.85
_TURNED_DEG, _SMALL_BOX_PX, _JAW_MARGIN_PX = 15, 60, 7


@dataclass(frozen=True, eq=False)
class Painting:
    """A new face that is ready to be painted."""

    regions: Sequence[np.ndarray]  # polygons to cover beforehand; the first is convex, and holds the face
    paint: Paint


class FaceReplacer(ABC):
    """Base class of the methods that synthesize new faces. It keeps raw pixels away from the synthesizer."""

    name: str

    @abstractmethod
    def read(self, image: np.ndarray, face: Face) -> FaceRecord | None:
        """Extracts a face's attributes from the raw image. Returns None for a face that must get the plain cover."""

    @abstractmethod
    def plan(self, record: FaceRecord, face: Face) -> Painting:
        """Prepares the new face from the attributes alone."""

    def cover_regions(self, image: np.ndarray, face: Face, has_time: bool) -> list[np.ndarray]:
        """Returns the polygons to fill for a face that is not painted. Without time, it runs no network."""
        return face.regions

    def conceal(self, image: np.ndarray, faces: Sequence[Face], budget: TimeBudget | None = None) -> np.ndarray:
        """Covers every face, and then paints as many as the budget allows, the largest first."""
        return self.cover(image, faces, budget).painted()

    def cover(
        self,
        image: np.ndarray,
        faces: Sequence[Face],
        budget: TimeBudget | None = None,
        recent: RecentPaintings | None = None,
    ) -> CoveredImage:
        """The first stage of `conceal`: reads the faces that the budget allows, and covers all."""
        budget, recent = budget or TimeBudget(), recent or RecentPaintings()
        if faces:
            recent.advance(faces[0].time_us)
        regions: list[np.ndarray] = []
        paintings: list[tuple[Face, Paint]] = []
        for face in sorted(faces, key=lambda face: -longer_side(face.box)):
            if face.paintable and budget.has_time(len(paintings)):
                regions[:0], paint = recent.moved(image, face) or self._afresh(image, face, recent, budget)
                if paint:
                    paintings.insert(0, (face, paint))  # a near face hides a far one
                    face.surrogate.paintings += 1
            else:
                regions[:0] = self.cover_regions(image, face, has_time=False)
        with budget.clock.running(Workload("cover", megapixels(image), len(faces))):
            result = covered(image, regions)
        return CoveredImage(result, [partial(_paint_within, budget, *each) for each in paintings])

    def _afresh(
        self, image: np.ndarray, face: Face, recent: RecentPaintings, budget: TimeBudget
    ) -> tuple[Sequence[np.ndarray], Paint | None]:
        with budget.clock.running(Workload("read", _box_megapixels(face))):
            painting = self._prepare(image, face)
            regions = painting.regions if painting else self.cover_regions(image, face, has_time=True)
        return regions, recent.add(image, face, regions, painting.paint if painting else None)

    def _prepare(self, image: np.ndarray, face: Face) -> Painting | None:
        """None if the face cannot be read, or if the new face would leave part of its box uncovered."""
        if (record := self.read(image, face)) is None:
            return None
        painting = self.plan(record, face)
        if _share_inside(box_region(face.box, 0.85), painting.regions[0]) < _LEAST_BOX_COVERED:
            return None
        if record.pose.turn_deg > _TURNED_DEG and longer_side(face.box) < _SMALL_BOX_PX:
            return replace(painting, regions=[*painting.regions, _jaw_region(face.box, five_points(record.landmarks))])
        return painting


def name_with_hashes(name: str, files: Sequence[Path]) -> str:
    """A method's name with the hashes of its weights, which must all be there."""
    for file in files:
        if not file.is_file():
            raise InputError(f"{file.parent} has no {file.name}. Name a folder that `veilwing train` has written.")
    return f"{name} ({', '.join(f'{file.name} {sha256(file)[:12]}' for file in files)})"


def _paint_within(budget: TimeBudget, face: Face, paint: Paint, image: np.ndarray) -> None:
    """Paints one face, and charges the time to the budget."""
    workload, syntheses = Workload("synthesize", _box_megapixels(face)), face.surrogate.syntheses
    with budget.painting(workload):
        paint(image)
        if face.surrogate.syntheses == syntheses:  # it was taken from the face cache
            workload.stage = "blend"


def _jaw_region(box: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The part of a face's box below the eyes, with a margin.

    The parser can take a small profile for a three-quarter view, whose outline leaves the real jaw outside.
    """
    outline, eyes = box_region(box + _JAW_MARGIN_PX * np.array([-1, -1, 1, 1]), 0.88), points[:2].mean(axis=0)
    return outline[(outline - eyes) @ (points[3:].mean(axis=0) - eyes) >= 0]


def _box_megapixels(face: Face) -> float:
    return float(np.prod(face.box[2:] - face.box[:2])) / 1e6


def _share_inside(inner: np.ndarray, outer: np.ndarray) -> float:
    inner, outer = inner.astype(np.float32), outer.astype(np.float32)
    return cv2.intersectConvexConvex(inner, outer)[0] / cv2.contourArea(inner)
