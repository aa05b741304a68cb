"""Offline face detection: more passes, lower thresholds, and re-scoring of every uncertain box."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.body.person import PeopleFound
from veilwing.anonymizer.detection.boxes import overlaps_any
from veilwing.anonymizer.detection.detector import (
    CERTAIN_SCORE,
    CONFIRMED_SCORE,
    HALVED_FROM_PX,
    THRESHOLD,
    Detection,
    Detector,
    detection,
    half_resolution,
    non_maximum_suppression,
    overlaps,
    to_full_resolution,
)
from veilwing.anonymizer.detection.windows import rows_in_windows, windows_around
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.lighting import correct_exposure
from veilwing.core.threads import ordered_map

LIKELY = 0.45  # from this score up, a face is followed
_SMALL_PX, _REACH_PX = 48, 12  # the second is how far around its place in a keyframe a small face is sought
_FAINT, _FAINT_IN_ONE_PASS = 0.12, 0.2
_ENLARGED_UP_TO_PIXELS, _IN_VIDEO_UP_TO_PIXELS = 3_000_000, 600_000
_ROLLS_DEG = (60, 120, 180, 240, 300)
_ROLLED_PX, _ROLLED_THRESHOLD = 768, 0.7
_RESCORE_CROPS = ((64, 1), (96, -1))  # each a size in pixels, and -1 for a mirror image
_ON_THREADS_FROM_PIXELS = 10_000_000  # beyond 4K, an image is mostly a single still that would leave cores idle
# Any speck can pass for a tiny face. A large wrong cover blots out much, and a large true face is seldom doubtful.
_SIZES_PX, _LEAST_SCORES = (10, 20, 90, 170), (0.28, 0.12, 0.17, 0.45)
_LEAST_IN_ONE_PASS, _LEAST_ON_A_HEAD = 0.22, 0.35
_MIN_REVIEW_SCORE = 0.12
_SURE_AT_HALF = 0.7  # a small face with this score at half resolution needs no window
_SAME_BOX_IOU, _SCORE_SLACK = 0.3, 0.25


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The accepted and the narrowly rejected detections of one image."""

    faces: list[Detection]
    passed_over: list[Detection]  # nearly taken for faces; the review shows them
    people: PeopleFound | None = None


def search(detector: Detector, image: np.ndarray, thorough: bool) -> SearchResult:
    """Detects faces in a BGR image.

    `thorough` adds passes for tiny, mirrored and rolled faces, at many times the cost.
    """
    if not thorough:
        return _in_one_pass(detector, image, detector.rows(image, _FAINT_IN_ONE_PASS))
    rows = np.vstack([detector.rows(image, _FAINT), *_mirrored_passes(detector, image, _ENLARGED_UP_TO_PIXELS)])
    return _at_any_roll(detector, image, rows)


def search_video_keyframe(detector: Detector, image: np.ndarray) -> SearchResult:
    """Searches a video frame thoroughly.

    Weak boxes that only the extra passes find are dropped, or they would flash up once a second.
    """
    rows = detector.rows(image, _FAINT_IN_ONE_PASS)
    quick = _in_one_pass(detector, image, rows)
    rows = np.vstack([rows, *_mirrored_passes(detector, image, _IN_VIDEO_UP_TO_PIXELS)])
    likely = [face for face in _at_any_roll(detector, image, rows).faces if face.score >= LIKELY]
    boxes = [face.box for face in likely]
    return replace(quick, faces=likely + [face for face in quick.faces if not (overlaps(face.box, boxes) > 0.3).any()])


def search_between_keyframes(
    detector: Detector, image: np.ndarray, before: SearchResult, after: SearchResult
) -> SearchResult:
    """Searches a frame between keyframes: at half resolution, and at full resolution only near their small faces.

    A box that a keyframe has scored is not scored again, and a faint one that neither has is dropped.
    """
    known, small = _scored_boxes(before, after), _small_boxes(before.faces + after.faces)
    reaches = small + np.repeat((-_REACH_PX, _REACH_PX), 2)
    is_uncertain = _has_strayed(before.faces, after.faces) or _has_strayed(after.faces, before.faces)
    if is_uncertain or min(image.shape[:2]) < HALVED_FROM_PX:
        return _in_one_pass(detector, image, detector.rows(image, _FAINT_IN_ONE_PASS), known)
    large = to_full_resolution(detector.rows(half_resolution(image), _FAINT_IN_ONE_PASS))
    passes = [large[(large[:, 0] >= THRESHOLD) | (large[:, 4] - large[:, 2] > _SMALL_PX / 2)]]
    sure = large[large[:, 0] >= _SURE_AT_HALF, 1:5]
    is_missed = [not overlaps_any(box, list(sure)) for box in small]

    def in_window(window: np.ndarray) -> np.ndarray:
        return detector.one_pass(correct_exposure(window, image), _FAINT_IN_ONE_PASS)

    passes.append(rows_in_windows(in_window, image, windows_around(reaches[is_missed], image.shape)))
    return _in_one_pass(detector, image, np.vstack(passes), known)


def _scored_boxes(*results: SearchResult) -> np.ndarray:
    """Rows of score and box for all that these searches have accepted or passed over."""
    return np.reshape([(face.score, *face.box) for each in results for face in each.faces + each.passed_over], (-1, 5))


def _small_boxes(faces: Sequence[Detection], least_score: float = 0) -> np.ndarray:
    boxes = np.reshape([face.box for face in faces if face.score >= least_score], (-1, 4))
    return boxes[boxes[:, 3] - boxes[:, 1] < _SMALL_PX]


def _has_strayed(faces: Sequence[Detection], others: Sequence[Detection]) -> bool:
    """Whether a small face has come, gone, or moved further than a window reaches."""
    ends = np.reshape([face.box for face in others], (-1, 2, 2)).mean(axis=1)
    centres = _small_boxes(faces, LIKELY).reshape(-1, 2, 2).mean(axis=1)
    return any(np.abs(ends - centre).max(axis=1).min(initial=np.inf) > _SMALL_PX for centre in centres)


def _at_any_roll(detector: Detector, image: np.ndarray, rows: np.ndarray) -> SearchResult:
    rows = _rescored(detector, image, rows)
    small = image
    while np.hypot(*small.shape[:2]) > 1.9 * _ROLLED_PX:  # once for all the rolls
        small = half_resolution(small)
    rolled = [_rolled_pass(detector, image, small, np.radians(roll), _confident_boxes(rows)) for roll in _ROLLS_DEG]
    return _thresholded(detector, image, non_maximum_suppression(np.vstack([rows, *rolled])), 0)


def _in_one_pass(
    detector: Detector, image: np.ndarray, rows: np.ndarray, known: np.ndarray | None = None
) -> SearchResult:
    return _thresholded(detector, image, _rescored(detector, image, rows, known), _LEAST_IN_ONE_PASS)


def _thresholded(detector: Detector, image: np.ndarray, rows: np.ndarray, least_score: float) -> SearchResult:
    found = SearchResult([], [])
    for row in rows:
        least = float(np.interp(max(row[3:5] - row[1:3]), _SIZES_PX, _LEAST_SCORES))
        if THRESHOLD <= row[0] < least and detector.is_plausible(image, row):
            least = THRESHOLD  # as in the real-time detector
        least = max(least, _LEAST_ON_A_HEAD * any(_on_the_head(row[1:5], face) for face in found.faces))
        if row[0] >= max(least, least_score):
            found.faces.append(detection(image, row))
        elif row[0] >= _MIN_REVIEW_SCORE and not (overlaps(row[1:5], [face.box for face in found.faces]) > 0.1).any():
            found.passed_over.append(detection(image, row))
    return found


def _on_the_head(box: np.ndarray, face: Detection) -> bool:
    """Returns whether a small box lies on a confident face, where it is probably an ear."""
    height = face.box[3] - face.box[1]
    if face.score < CERTAIN_SCORE or box[3] - box[1] >= 0.45 * height:
        return False
    return bool(np.hypot(*(box - face.box).reshape(2, 2).mean(axis=0)) < 0.65 * height)


def _rescored(detector: Detector, image: np.ndarray, rows: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """The rows after non-maximum suppression, best first, each uncertain one with a surer score.

    Given the keyframes' `known` rows, a row on one of them takes its score, unless its own is much higher.
    """
    rows, uncertain = non_maximum_suppression(rows), []
    for number, row in enumerate(rows):
        if row[0] >= CERTAIN_SCORE:
            continue
        if known is not None:
            score = known[overlaps(row[1:5], known[:, 1:]) > _SAME_BOX_IOU, 0].max(initial=0)
            if row[0] < max(score + _SCORE_SLACK, THRESHOLD):
                row[0] = score
                continue
        uncertain.append(number)
    detect_again = partial(_in_crops, detector, image)
    views = (ordered_map if image[..., 0].size > _ON_THREADS_FROM_PIXELS else map)(detect_again, rows[uncertain])
    for number, crops in zip(uncertain, views):
        rows[number, 0] = _mean_score(rows[number], crops, _confident_boxes(rows[:number]))
    return non_maximum_suppression(rows[rows[:, 0] > 0])


def _confident_boxes(rows: np.ndarray) -> np.ndarray:
    return rows[rows[:, 0] >= CONFIRMED_SCORE, 1:5]


def _mirrored_passes(detector: Detector, image: np.ndarray, enlarged_up_to: int) -> list[np.ndarray]:
    zooms = (0.5, 1.6) if image[..., 0].size <= enlarged_up_to else (0.5,)
    return [_mirrored_pass(detector, image, zoom) for zoom in zooms]


def _mirrored_pass(detector: Detector, image: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(1, round(zoom * side)) for side in image.shape[1::-1]]
    resized = cv2.resize(cv2.flip(image, 1), size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    rows = detector.one_pass(resized, _FAINT)
    rows[:, 1:] /= zoom
    rows[:, 1::2] = image.shape[1] - rows[:, 1::2]
    return rows[:, [0, 3, 2, 1, 4, 7, 8, 5, 6, 9, 10, 13, 14, 11, 12]]


def _rolled_pass(
    detector: Detector, image: np.ndarray, small: np.ndarray, roll: float, upright: np.ndarray
) -> np.ndarray:
    """Detects faces at about `roll`, as square boxes, away from the confident `upright` boxes.

    It searches `small`, which is the image at a lower resolution.
    """
    height, width = image.shape[:2]
    side = float(np.hypot(width, height))
    crop = Crop(np.array([width, height]) / 2, side, min(_ROLLED_PX, 32 * int(1 + side // 32)), roll)
    # Only as much of the square as the turned picture fills.
    corner = 16 * (crop.to_crop(np.array([(0.0, 0), (width, 0), (0, height), (width, height)])).min(axis=0) // 16 - 1)
    left, top = corner.clip(0).astype(int)
    zoom = small.shape[1] / width
    in_small = Crop(zoom * (crop.centre + 0.5) - 0.5, zoom * side, crop.size, roll)
    filled = in_small.cut(small, cv2.BORDER_CONSTANT)[top : crop.size - top, left : crop.size - left]
    rows = non_maximum_suppression(detector.network(filled, _ROLLED_THRESHOLD))
    rows[:, 1:] += np.tile((left, top), 7)
    kept = []
    for row in rows:
        centre, *points = crop.to_picture(np.vstack([(row[1:3] + row[3:5]) / 2, row[5:].reshape(5, 2)]))
        half = max(row[3:5] - row[1:3]) / crop.zoom / 2
        row[1:] = np.concatenate([centre - half, centre + half, *points])
        if not (overlaps(row[1:5], upright) > 0.2).any():
            row[0] = _mean_score(row, _in_crops(detector, image, row, roll), upright)
            if row[0] >= _ROLLED_THRESHOLD:
                kept.append(row)
    return np.reshape(kept, (-1, rows.shape[1]))


def _in_crops(detector: Detector, image: np.ndarray, row: np.ndarray, roll: float = 0) -> list[tuple[Crop, np.ndarray]]:
    """Detects a row's face again in two rescaled crops, one of them mirrored."""
    return [detector.detect_in_crop(image, row, size, way, roll) for size, way in _RESCORE_CROPS]


def _mean_score(row: np.ndarray, crops: Sequence[tuple[Crop, np.ndarray]], taken: np.ndarray) -> float:
    """Averages a row's score with its scores `_in_crops`.

    A face in one of the `taken` boxes is no evidence, or a stray box beside a true face would borrow its score.
    """
    scores = [row[0], row[0]]
    for (size, way), (crop, again) in zip(_RESCORE_CROPS, crops):
        for box in taken[overlaps(row[1:5], taken) > 0]:
            centre = size / 2 + (way, 1) * (crop.to_crop((box[None, :2] + box[2:]) / 2)[0] - size / 2)
            half = crop.zoom * (box[2:] - box[:2]) / 2
            again = again[overlaps(np.concatenate([centre - half, centre + half]), again[:, 1:5]) < 0.45]
        scores.append(again[:, 0].max(initial=0))
    return float(np.mean(scores))
