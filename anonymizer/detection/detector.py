"""Finding faces of any size and roll, up to the picture's edge."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Callable, Sequence

import cv2
import numpy as np

from veilwing.anonymizer.detection.boxes import Network, longer_side, non_maximum_suppression, overlaps, overlaps_any
from veilwing.anonymizer.detection.cut_faces import is_cut, mirrored_score
from veilwing.anonymizer.detection.faceboxes import FaceBoxes
from veilwing.anonymizer.detection.plugin import PluginNetwork
from veilwing.anonymizer.detection.roll_proposals import (
    PROPOSAL_THRESHOLD,
    SMALLEST_PROPOSAL_PX,
    best_proposals,
    sideways_proposals,
)
from veilwing.anonymizer.detection.rolled_faces import UPRIGHT_ROLL, Candidate, RolledFace, confirm_rolled, likely_rolls
from veilwing.anonymizer.detection.windows import is_within, rows_in_windows, windows_around
from veilwing.anonymizer.detection.yunet import load_yunet
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.lighting import correct_exposure
from veilwing.core.errors import unknown_name
from veilwing.core.plugins import is_plugin
from veilwing.core.threads import ordered_map

CONFIRMED_SCORE = 0.6  # from this score up, a detection is taken for a face and not just covered in case
CERTAIN_SCORE = 0.85  # and from this one up, it needs no re-detection in a crop
THRESHOLD = 0.3
_THRESHOLD_AT_EDGE = 0.2
_CUT_PROPOSALS = 6  # the most weaker boxes at the edge that are scored again, which bounds the time that clutter costs
_BORDER_PX = 16  # lets the network place a box on a face that the edge cuts
_LARGEST_FACE_PX = 300  # YuNet was trained up to this size
_LARGE_PX, _LARGE_SHARE = 90, 0.25  # of the picture's shorter side
_NEAR_PX = 48
_RECHECK_CROPS = ((128, 1), (96, -1))
_MIDDLE = np.array(
    [0.3, 0.25, 0.7, 0.75]
)  # where the face is expected in a re-detection crop, as fractions of its side
_TILE_PX, _TILE_RIM_PX = 1920, 192  # a tile with its rim and border must fit providers.DETECTOR_PROFILE
HALVED_FROM_PX = 600  # the shorter side from which an image is searched at half resolution between full searches
_SMALL_PX, _WINDOW_FROM = 48, 0.2  # a smaller box with this score at half resolution is searched at full resolution
_CLEARLY_UPRIGHT = 0.9  # an inverted face seldom scores as much
_ROLLED_THRESHOLD, _ROLLED_CONFIDENT = 0.55, 0.75  # higher than for upright faces, as each is the best of many tries


@dataclass(frozen=True, eq=False)
class Detection:
    """A detected face, in image pixels. `colours` is its appearance descriptor (see `colour_descriptor`)."""

    box: np.ndarray  # x0, y0, x1, y1
    score: float
    points: np.ndarray  # (5, 2): eyes, nose tip, mouth corners
    colours: np.ndarray | None = None
    roll: float = 0.0  # radians, clockwise; 0 for any face that was found upright


@dataclass(frozen=True, eq=False)
class Hints:
    """What is known of an image before it is searched for faces."""

    regions: np.ndarray  # (n, 4) boxes in which a face is likely
    is_on_someone: Callable[[np.ndarray], np.ndarray]  # for each of (n, 4) boxes


class Detector:
    """A face detection network, with the passes that find faces of any size and roll, and in poor light."""

    def __init__(self, network: Network) -> None:
        self.name = network.name
        self.network = network

    def __call__(self, image: np.ndarray, hints: Hints | None = None) -> list[Detection]:
        """Detects faces at any roll in a BGR image, sorted by descending score.

        With `hints` it is quicker, and seeks small and rolled faces only where there is a sign of one.
        """
        lit = correct_exposure(image)
        if hints and min(image.shape[:2]) >= HALVED_FROM_PX:
            rows, weak = self._rows_at_half_resolution(image, lit, hints.regions)
        else:
            rows, weak = self._rows_and_proposals(image, lit)
        upright = self._likely(image, rows)
        if hints:
            proposals = weak[hints.is_on_someone(weak[:, 1:5]), :5]
        else:
            proposals = np.vstack([weak[:, :5], sideways_proposals(self.one_pass, lit)])
        rolled = self._rolled(image, lit, upright, proposals)
        kept = [face for face in upright if not overlaps_any(face.box, [each.box for each in rolled])]
        return sorted(kept + rolled + self._cut(image, lit, kept + rolled, weak), key=lambda face: -face.score)

    def upright(self, image: np.ndarray) -> list[Detection]:
        """Detects upright faces only, sorted by descending score."""
        return self._likely(image, self.rows(image, _THRESHOLD_AT_EDGE))

    def near(self, image: np.ndarray, expected: Sequence[Candidate]) -> list[Detection]:
        """Detects faces only at about the positions and rolls of the `expected` candidates."""
        faces = confirm_rolled(self.network, correct_exposure(image), [[each] for each in expected])
        return [_rolled_detection(image, face) for face in faces if face and face.row[0] >= _ROLLED_THRESHOLD]

    def warm_up(self, size: tuple[int, int]) -> None:
        """Runs every pass once on a frame of this width and height, so that the first real frame is not slow."""
        image = np.zeros((*size[::-1], 3), np.uint8)  # dim, so that the relit passes run too
        self.rows(image, 1)
        sideways_proposals(self.one_pass, image)
        for side, _ in _RECHECK_CROPS:
            self.network(np.zeros((side, side, 3), np.uint8), 1)

    def rows(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Returns the network's (n, 15) rows at all scales, before non-maximum suppression.

        A dark or overexposed image is also searched after `correct_exposure`: the network misses faces there that a
        change of brightness reveals.
        """
        return np.vstack(self._plain_and_lit_rows(image, correct_exposure(image), threshold, max(threshold, THRESHOLD)))

    def _rows_and_proposals(self, image: np.ndarray, lit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that may be upright faces, and the weak rows that may be rolled or cut ones."""
        plain_rows, lit_rows = self._plain_and_lit_rows(image, lit, PROPOSAL_THRESHOLD, PROPOSAL_THRESHOLD)
        return np.vstack([plain_rows, lit_rows[lit_rows[:, 0] >= THRESHOLD]]), plain_rows if lit is image else lit_rows

    def _rows_at_half_resolution(
        self, image: np.ndarray, lit: np.ndarray, regions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Like `_rows_and_proposals`, with full resolution only in the (n, 4) `regions` and around small faces."""
        half = half_resolution(lit)
        coarse = to_full_resolution(self._multi_scale(half, PROPOSAL_THRESHOLD))
        is_small = (coarse[:, 3:5] - coarse[:, 1:3]).max(axis=1) < _SMALL_PX
        signs = coarse[is_small & (coarse[:, 0] >= _WINDOW_FROM), 1:5]
        windows = windows_around(np.vstack([regions, signs]), image.shape)
        is_needed = ~is_within(coarse[:, 1:5], windows, image.shape) | (
            coarse[:, 4] - coarse[:, 2] > _LARGEST_FACE_PX / 2
        )
        search = partial(self.one_pass, threshold=PROPOSAL_THRESHOLD)
        fine = [rows_in_windows(search, each, windows) for each in ([image] if lit is image else [image, lit])]
        rows = np.vstack([coarse[is_needed], *fine])
        return rows, rows

    def _plain_and_lit_rows(
        self, image: np.ndarray, lit: np.ndarray, threshold: float, lit_threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = self._multi_scale(image, threshold)
        if lit is image:
            return rows, rows[:0]
        near = to_full_resolution(self.one_pass(half_resolution(lit), lit_threshold))  # with less noise
        return rows, np.vstack([self._multi_scale(lit, lit_threshold), near[near[:, 4] - near[:, 2] > _NEAR_PX]])

    def _likely(self, image: np.ndarray, rows: np.ndarray) -> list[Detection]:
        likely = non_maximum_suppression(
            rows[rows[:, 0] >= np.where(is_cut(rows, image), _THRESHOLD_AT_EDGE, THRESHOLD)]
        )
        return [detection(image, row) for row in likely if self.is_plausible(image, row)]

    def _rolled(
        self, image: np.ndarray, lit: np.ndarray, upright: Sequence[Detection], proposals: np.ndarray
    ) -> list[Detection]:
        """Faces among the proposals, and those of the `upright` detections that are really rolled."""
        boxes = [face.box for face in upright if face.score < _CLEARLY_UPRIGHT]
        boxes = [box for box in boxes if longer_side(box) >= SMALLEST_PROPOSAL_PX]
        boxes += best_proposals(proposals, [face.box for face in upright], lit.shape)
        groups = likely_rolls(self.network, lit, boxes)
        groups = [group for group in groups if group and not _is_explained(group[0], upright)]
        faces = [face for face in confirm_rolled(self.network, lit, groups) if face and _is_credible(face)]
        found: list[Detection] = []
        for face in sorted(faces, key=lambda face: -face.row[0]):
            new = _rolled_detection(image, face)
            stronger = [each.box for each in (*upright, *found) if each.score >= new.score]
            if not (_is_explained(Candidate(new.box, new.roll), upright) or overlaps_any(new.box, stronger)):
                found.append(new)
        return found

    def _cut(self, image: np.ndarray, lit: np.ndarray, found: Sequence[Detection], weak: np.ndarray) -> list[Detection]:
        """Faces among the `weak` rows at the image's edge. Their score has them covered, and never painted."""
        boxes = [face.box for face in found]
        rows = [
            row
            for row in non_maximum_suppression(weak[is_cut(weak, image)])
            if SMALLEST_PROPOSAL_PX <= longer_side(row[1:5]) < _large_px(image) and not overlaps_any(row[1:5], boxes)
        ]
        faces = (row for row in rows[:_CUT_PROPOSALS] if mirrored_score(self.network, lit, row[1:5]) >= THRESHOLD)
        return [replace(detection(image, row), score=THRESHOLD) for row in faces]

    def _multi_scale(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Runs the network at full resolution, and on an image pyramid for large faces."""
        passes = [self.one_pass(image, threshold)]
        while min(image.shape[:2]) > _LARGEST_FACE_PX:
            image = half_resolution(half_resolution(image))
            rows = self.one_pass(image, threshold)
            rows[:, 1:] *= 4 ** len(passes)
            passes.append(rows[rows[:, 4] - rows[:, 2] > _LARGEST_FACE_PX / 2])
        return np.vstack(passes)

    def one_pass(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Runs the network at one scale, in tiles to bound memory. Each tile keeps the faces centred in its core."""
        height, width = image.shape[:2]

        def in_tile(start: tuple[int, int]) -> np.ndarray:
            top, left = start
            corner = np.maximum((left - _TILE_RIM_PX, top - _TILE_RIM_PX), 0)
            tile = image[corner[1] : top + _TILE_PX + _TILE_RIM_PX, corner[0] : left + _TILE_PX + _TILE_RIM_PX]
            below, right = (_BORDER_PX + -side % 32 for side in tile.shape[:2])
            rows = self.network(
                cv2.copyMakeBorder(tile, _BORDER_PX, below, _BORDER_PX, right, cv2.BORDER_CONSTANT), threshold
            )
            rows[:, 1:] += np.tile(corner - _BORDER_PX, 7)
            centres = ((rows[:, 1:3] + rows[:, 3:5]) / 2).clip(0, (width - 1, height - 1)) - (left, top)
            return rows[((centres >= -_BORDER_PX) & (centres < _TILE_PX + _BORDER_PX)).all(axis=1)]

        starts = list(product(range(0, height, _TILE_PX), range(0, width, _TILE_PX)))
        return np.vstack(list(ordered_map(in_tile, starts, threads=2))) if len(starts) > 1 else in_tile(starts[0])

    def is_plausible(self, image: np.ndarray, row: np.ndarray) -> bool:
        """Returns whether to keep a row.

        A large, low-scoring box would hide much of the image, so it must be detected again in rescaled crops.
        """
        if row[0] >= CERTAIN_SCORE or max(row[3:5] - row[1:3]) < _large_px(image):
            return True
        scores = [self.detect_in_crop(image, row, size, way)[1][:, 0].max(initial=0) for size, way in _RECHECK_CROPS]
        return bool(np.mean([row[0], *scores]) >= THRESHOLD)

    def detect_in_crop(
        self, image: np.ndarray, row: np.ndarray, size: int, way: int, roll: float = 0
    ) -> tuple[Crop, np.ndarray]:
        """Runs the network on a `size` px crop centred on a row's box, mirrored if `way` is -1.

        Returns the crop and the rows near its centre, in the pixels of the (mirrored) crop.
        """
        crop = Crop((row[1:3] + row[3:5]) / 2, 2 * max(row[3:5] - row[1:3]), size, roll)
        again = self.network(correct_exposure(crop.cut(image), image, min(crop.zoom, 1))[:, ::way], 0.03)
        return crop, again[overlaps(size * _MIDDLE, again[:, 1:5]) > 0.3]


def half_resolution(image: np.ndarray) -> np.ndarray:
    """Downsamples an image to half its width and height, rounded up."""
    return cv2.resize(image, [(side + 1) // 2 for side in image.shape[1::-1]], interpolation=cv2.INTER_AREA)


def to_full_resolution(rows: np.ndarray) -> np.ndarray:
    """Scales detector rows from a `half_resolution` image to full resolution."""
    return np.hstack([rows[:, :1], 2 * rows[:, 1:]])


def _large_px(image: np.ndarray) -> float:
    """The size from which a false box would hide much of the image."""
    return max(_LARGE_PX, _LARGE_SHARE * min(image.shape[:2]))


def _is_credible(face: RolledFace) -> bool:
    """Applies a higher threshold to tiny faces, which any speck resembles, and to large ones, which hide much."""
    is_middling = SMALLEST_PROPOSAL_PX <= longer_side(face.row[1:5]) < _LARGE_PX
    return bool(face.row[0] >= (_ROLLED_THRESHOLD if is_middling else _ROLLED_CONFIDENT))


def _is_explained(candidate: Candidate, upright: Sequence[Detection]) -> bool:
    """Whether it is an upright face that has been found already."""
    return abs(candidate.roll) < UPRIGHT_ROLL and overlaps_any(candidate.box, [face.box for face in upright])


def _rolled_detection(image: np.ndarray, face: RolledFace) -> Detection:
    score = (
        float(face.row[0]) if face.row[0] >= _ROLLED_CONFIDENT else CONFIRMED_SCORE - 0.05
    )  # covered, but not painted
    return replace(detection(image, face.row), score=score, roll=face.roll)


def detection(image: np.ndarray, row: np.ndarray) -> Detection:
    """Converts a detector row into a `Detection`, with its colour descriptor."""
    return Detection(row[1:5], float(row[0]), row[5:].reshape(5, 2), colour_descriptor(image, row[1:5]))


def colour_descriptor(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Returns an (8, 6, 3) log-BGR thumbnail of a head, which tells two people apart when their tracks cross."""
    dots = Crop((box[:2] + box[2:]) / 2, 1.2 * max(box[3] - box[1], 1), 8).cut(image)[:, 1:-1]
    return np.log(dots + np.float32(20))


def load_detector(name: str, models: Path | None, plugin_folder: Path | None = None) -> Detector:
    """Loads the detector "yunet", "faceboxes" or `module:object`. `models` is the folder searched for weights."""
    if is_plugin(name):
        return Detector(PluginNetwork(name, plugin_folder))
    if name == "faceboxes":
        return Detector(FaceBoxes(models))
    if name != "yunet":
        raise unknown_name("detector", name, ("yunet", "faceboxes", "module:object"))
    return Detector(load_yunet(models))
