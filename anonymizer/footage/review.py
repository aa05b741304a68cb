"""Data for the review page: each stream's tracks and uncertain frames. Thumbnails come from anonymized frames only."""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Iterator

import cv2
import numpy as np

from veilwing.anonymizer.body.safety_net import HEAD_SCORE
from veilwing.anonymizer.detection.detector import CONFIRMED_SCORE, overlaps
from veilwing.anonymizer.footage.planning.plan import BOX, EXPECTED, EYE, FOLLOWED, FRAME, SCORE, Plan
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.core.frames import AnonymizedFrame

MOST_PICTURES = 120  # of moments, and of tracks
_MOMENT_PX, _TRACK_PX = 240, 96
_SAME_MOMENT_S = 2
_MOST_FRAMES, _FRAMES_A_STREAM, _FRAME_PX, _FRAME_EVERY_S = 120, 40, 720, 1.0
PERHAPS_NO_FACE = "Covered, and perhaps no face"


@dataclass(eq=False)
class ReviewItem:
    """A box (left, top, right, bottom in pixels) in one frame of a file, with an optional thumbnail."""

    file: str
    topic: str | None
    frame: int
    seconds: float
    box: list[int]
    picture: np.ndarray | None = field(default=None, init=False)


@dataclass(eq=False)
class FlaggedFrame(ReviewItem):
    """A spot that the user should check. A higher `doubt` is listed first."""

    doubt: float
    reason: str
    track: str | None


@dataclass(eq=False)
class Track(ReviewItem):
    """A face track. Its frame and box are those of its highest-scoring detection."""

    name: str
    score: float
    start_s: float
    end_s: float
    boxes: np.ndarray  # rows of frame, left, top, right, bottom


@dataclass(eq=False)
class WholeFrame(ReviewItem):
    """A frame on which the user can draw boxes. Its `box` is all of it, and it stands for `start_s` to `end_s`."""

    start_s: float
    end_s: float


class Review:
    """Collects the tracks and uncertain moments of all files in a run."""

    def __init__(self) -> None:
        self.moments: list[FlaggedFrame] = []  # the most doubtful first
        self.tracks: list[Track] = []
        self.frames: list[WholeFrame] = []

    def add(self, file: str, topic: str | None, plan: Plan) -> ReviewImageCollector:
        """Adds a stream's plan. Returns the collector that must be given its anonymized frames, in order."""

        def spot(row: np.ndarray) -> tuple[str, str | None, int, float, list[int]]:
            box = plan.in_picture(row).round().astype(int).tolist()
            return file, topic, int(row[FRAME]), round(float(plan.seconds(row[FRAME])), 3), box

        moments = [
            FlaggedFrame(*spot(row), 2 + float(row[SCORE]), "Perhaps a face, and not covered", None)
            for row in _misses(plan)
        ]
        tracks = []
        for name, rows in plan.tracks().items():
            best, (start, end) = rows[rows[:, SCORE].argmax()], plan.seconds(rows[[0, -1], FRAME]).round(3).tolist()
            boxes = np.column_stack([rows[:, FRAME], plan.in_picture(rows)]).round().astype(np.int32)
            tracks.append(Track(*spot(best), name, round(float(best[SCORE]), 2), start, end, boxes))
            moments += [FlaggedFrame(*spot(row), doubt, reason, name) for row, doubt, reason in _doubts(plan, rows)]
        self.moments = sorted(self.moments + moments, key=lambda moment: -moment.doubt)
        self.tracks += tracks
        for moment in self.moments[MOST_PICTURES:]:
            moment.picture = None
        shown = {*self.moments[:MOST_PICTURES], *self.pictured_tracks()}
        for track in (track for track in self.tracks if track not in shown):
            track.picture = None
        frames = _whole_frames(file, topic, plan)[: _MOST_FRAMES - len(self.frames)]
        self.frames += frames
        return ReviewImageCollector([*frames, *(each for each in (*moments, *tracks) if each in shown)])

    def drop(self, file: str) -> None:
        """Removes all entries of a file."""
        self.moments = [moment for moment in self.moments if moment.file != file]
        self.tracks = [track for track in self.tracks if track.file != file]
        self.frames = [frame for frame in self.frames if frame.file != file]

    def pictured_tracks(self) -> list[Track]:
        """Returns the tracks that get a thumbnail: confident ones first, then the longest."""
        return heapq.nlargest(
            MOST_PICTURES, self.tracks, key=lambda track: (track.score >= CONFIRMED_SCORE, len(track.boxes))
        )


class ReviewImageCollector:
    """Crops each spot's thumbnail from the anonymized frames, which it is given in order."""

    def __init__(self, spots: list[ReviewItem]) -> None:
        self._spots, self._number = defaultdict(list), 0
        for spot in spots:
            self._spots[spot.frame].append(spot)

    def __call__(self, frame: AnonymizedFrame) -> None:
        """Crops the thumbnails of the spots in the next frame."""
        for spot in self._spots.pop(self._number, []):
            if isinstance(spot, WholeFrame):
                whole, zoom = np.hstack(frame.images), min(_FRAME_PX / max(spot.box), 1)
                spot.picture = cv2.resize(
                    whole, [max(round(zoom * side), 1) for side in spot.box[2:]], interpolation=cv2.INTER_AREA
                )
                continue
            box, is_moment = np.reshape(spot.box, (2, 2)), isinstance(spot, FlaggedFrame)
            side = max(np.ptp(box, axis=0).max() * (3 if is_moment else 1.6), 48)
            crop = Crop(box.mean(axis=0), side, _MOMENT_PX if is_moment else _TRACK_PX)
            spot.picture = crop.cut(np.hstack(frame.images), cv2.BORDER_CONSTANT)
            if is_moment:
                cv2.rectangle(spot.picture, *crop.to_crop(box).round().astype(int).tolist(), (0, 200, 255))  # type: ignore[call-overload]
        self._number += 1


def _whole_frames(file: str, topic: str | None, plan: Plan) -> list[WholeFrame]:
    """Evenly spaced frames, each from the middle of the span that it stands for."""
    seconds = plan.seconds(np.arange(len(plan.times_us))).round(3)
    if not len(seconds):
        return []
    count = min(int(max(seconds[-1], 0) / _FRAME_EVERY_S) + 1, _FRAMES_A_STREAM, len(seconds))
    box, parts = [0, 0, plan.eyes * plan.size[0], plan.size[1]], np.array_split(np.arange(len(seconds)), count)
    middles = [int(part[len(part) // 2]) for part in parts]
    return [
        WholeFrame(file, topic, middle, float(seconds[middle]), box, *sorted(seconds[part[[0, -1]]].tolist()))
        for middle, part in zip(middles, parts)
    ]


def _misses(plan: Plan) -> list[np.ndarray]:
    """The strongest of the boxes that were passed over or dismissed, once for each place and moment."""
    best: dict[tuple[float, ...], np.ndarray] = {}
    rows = np.vstack([plan.passed_over, plan.dismissed[plan.dismissed[:, SCORE] > FOLLOWED]])
    for row in rows[np.argsort(-rows[:, SCORE])]:
        place = (row[EYE], plan.seconds(row[FRAME]) // _SAME_MOMENT_S, *(row[BOX][:2] * 16 // max(plan.size)))
        if place not in best:
            covers = plan.covers[slice(*np.searchsorted(plan.covers[:, FRAME], (row[FRAME], row[FRAME] + 1)))]
            if not (overlaps(row[BOX], covers[covers[:, EYE] == row[EYE], BOX]) > 0.2).any():
                best[place] = row
    return list(best.values())


def _doubts(plan: Plan, rows: np.ndarray) -> Iterator[tuple[np.ndarray, float, str]]:
    best = rows[rows[:, SCORE].argmax()]
    if EXPECTED < best[SCORE] <= HEAD_SCORE:  # a head or a person, which the face detector had no say in
        return
    if best[SCORE] < CONFIRMED_SCORE:
        yield best, 1 - float(best[SCORE]), PERHAPS_NO_FACE
        return
    for row, step, reason in ((rows[0], -1, "Just before a cover begins"), (rows[-1], 1, "Just after a cover ends")):
        inside = (row[BOX][:2] > 0).all() and (row[BOX][2:] < plan.size).all()
        if inside and row[FRAME] + (step > 0) not in (*plan.shots, len(plan.times_us)):
            yield row + step * (np.arange(len(row)) == FRAME), 2.3, reason
    seen = np.flatnonzero(rows[:, SCORE] > EXPECTED)
    between = np.diff(seen)
    if len(between) and between.max() > 2:
        middle = seen[between.argmax()] + between.max() // 2
        yield rows[middle], 1.5, "The face was lost, and its cover is a guess"
