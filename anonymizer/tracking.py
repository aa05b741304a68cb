"""Following faces through time and across a stereo pair. Tracking only ever adds cover."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from veilwing.anonymizer.detection.boxes import centre_of, centres_and_sizes, longer_side
from veilwing.anonymizer.detection.detector import CONFIRMED_SCORE, Detection
from veilwing.anonymizer.detection.rolled_faces import UPRIGHT_ROLL, Candidate
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity, TemporalFilter
from veilwing.anonymizer.imaging.cover import box_region

_FACE_HEIGHT_M = 0.2  # of a detector's box; sets the disparity to expect
# A lost face stays covered until both this time and this many frames have passed. A track is tentative until one of
# its detections reaches CONFIRMED_SCORE.
_COAST_US, _TENTATIVE_COAST_US = 500_000, 150_000
_COAST_FRAMES, _TENTATIVE_COAST_FRAMES = 3, 1
_GROWTH_PER_S = 1.0  # a predicted box widens, because the face may have moved
_UNSEEN_GROWTH = 0.15  # and is this much larger from the start
# A child's face, or one seen from above, is nearer than its box suggests. Most false boxes are under 36 px.
_DISPARITY_UNCERTAINTY, _UNCERTAIN_FROM_PX = 0.8, 36
# How far, in box heights, a detection may be from where its track is expected. Two faces are never
# as near as the first; the second is for a track seen once, whose speed is not yet known.
_NEAR, _FAR = 0.7, 1.5
_COLOUR_WEIGHT = 4  # in box heights for each unit of `_colour_distance`
SAME_COLOURS = 0.22  # the `_colour_distance` up to which two faces may be the same person


@dataclass(frozen=True, eq=False)
class Face:
    """A region to conceal in one image. `box` is in pixels, and `eye` is the stereo camera (0 is left)."""

    box: np.ndarray
    paintable: bool  # seen in this image, and surely a face; anything else gets a plain cover
    surrogate: SurrogateIdentity
    eye: int = 0
    time_us: int = 0
    found: Detection | None = None  # None where the face is only expected
    roll: float = 0.0  # radians, clockwise
    confirmed: bool = True  # whether its track has ever reached CONFIRMED_SCORE
    cover: tuple[np.ndarray, ...] | None = None  # polygons from the box's top left, if less than the box needs covering

    @property
    def temporal_filter(self) -> TemporalFilter:
        """Its track's temporal filter for this eye."""
        return self.surrogate.filters_by_eye[self.eye]

    @property
    def regions(self) -> list[np.ndarray]:
        """The polygons that its plain cover fills."""
        return [box_region(self.box)] if self.cover is None else [polygon + self.box[:2] for polygon in self.cover]


class _Track:
    def __init__(self, surrogate: SurrogateIdentity, disparity: float, time_us: int) -> None:
        self.surrogate = surrogate
        self.disparity = disparity  # in box heights, which makes it the same at any distance
        self.box, self.velocity = np.zeros(4), np.zeros(2)  # in the left eye, when last seen
        self.seen_at, self.frames, self.missed, self.confirmed = time_us, 0, 0, False
        self.roll = 0.0  # when last seen
        self.colours: np.ndarray | None = None
        self.seen_by: set[int] = set()
        self.matches: dict[int, Detection] = {}  # by eye, in this frame

    def expected(self, eye: int, time_us: int) -> np.ndarray:
        if eye in self.matches:
            return self.matches[eye].box
        if not self.matches:
            return self.predicted(eye, time_us)
        [(from_eye, match)] = self.matches.items()
        return self._in_eye(match.box, from_eye, eye)

    def predicted(self, eye: int, time_us: int) -> np.ndarray:
        """The box at constant velocity from where it was last seen."""
        return self._in_eye(self.box + np.tile(self.velocity, 2) * (time_us - self.seen_at) / 1e6, 0, eye)

    def _in_eye(self, box: np.ndarray, from_eye: int, eye: int) -> np.ndarray:
        return box + (from_eye - eye) * self.disparity * longer_side(box) * np.array([1, 0, 1, 0])

    def end_frame(self, time_us: int) -> None:
        self.missed = 0 if self.matches else self.missed + 1
        if not self.matches:
            return
        box = self.expected(0, time_us)
        self.seen_by.update(self.matches)
        self.roll = max(self.matches.values(), key=lambda match: match.score).roll
        if len(self.matches) == 2:
            self.disparity = centre_of(box - self.matches[1].box)[0] / longer_side(box)
        if time_us > self.seen_at:
            measured = centre_of(box - self.box) / ((time_us - self.seen_at) / 1e6)
            self.velocity = (self.velocity + 2 * measured) / 3 if self.frames > 1 else measured
        self.box, self.seen_at, self.frames = box, time_us, self.frames + 1
        for match in (match for match in self.matches.values() if match.score >= CONFIRMED_SCORE):
            self.confirmed = True
            if match.colours is not None:
                self.colours = match.colours if self.colours is None else 0.85 * self.colours + 0.15 * match.colours

    def ghost_track(self) -> _Track:
        """Returns a short-lived track that keeps this position covered, in case this one has jumped to a neighbour."""
        stand_in = _Track(self.surrogate, self.disparity, self.seen_at)
        stand_in.box, stand_in.seen_by = self.box, set(self.seen_by)
        return stand_in

    def is_expired(self, time_us: int) -> bool:
        frames, coast_us = (
            (_COAST_FRAMES, _COAST_US) if self.confirmed else (_TENTATIVE_COAST_FRAMES, _TENTATIVE_COAST_US)
        )
        return self.missed > frames and time_us - self.seen_at > coast_us

    def face(self, eye: int, time_us: int) -> Face:
        box = self.expected(eye, time_us)
        if eye in self.matches:
            found = self.matches[eye]
            return Face(box, self.confirmed, self.surrogate, eye, time_us, found, found.roll, self.confirmed)
        growth = _UNSEEN_GROWTH + min(1, _GROWTH_PER_S * (time_us - self.seen_at) / 1e6)
        half = (1 + growth) * (box[2:] - box[:2]) / 2
        if self.seen_by == {1 - eye} and (height := longer_side(box)) >= _UNCERTAIN_FROM_PX:
            half[0] += _DISPARITY_UNCERTAINTY * self.disparity * height
        # It may also have stopped, as it does when the drone brakes.
        displacement = self.confirmed * self.velocity * (time_us - self.seen_at) / 1e6
        centres = centre_of(box), centre_of(box) - displacement.clip(-half, half)
        cover = np.concatenate([np.min(centres, axis=0) - half, np.max(centres, axis=0) + half])
        return Face(cover, False, self.surrogate, eye, time_us, confirmed=self.confirmed)


class Tracker:
    """A constant-velocity multi-face tracker with greedy association, across frames and stereo eyes."""

    def __init__(self, rng: np.random.Generator, baseline_m: float, height_m: float = _FACE_HEIGHT_M) -> None:
        self._rng, self._disparity = rng, baseline_m / height_m
        self._tracks: list[_Track] = []

    def forget(self) -> None:
        """Drops all tracks, as after a shot cut."""
        self._tracks = []

    def predicted(self, eye: int, time_us: int) -> list[np.ndarray]:
        """The box of each track in a new frame. Call it before `update`."""
        return [track.predicted(eye, time_us) for track in self._tracks]

    def missing_rolled(self, eye: int, time_us: int, found: Sequence[Detection]) -> list[Candidate]:
        """Where rolled faces are expected in a new frame, and are not among its detections. Call it before `update`."""
        rolled = (track for track in self._tracks if track.confirmed and abs(track.roll) > UPRIGHT_ROLL)
        expected = (Candidate(track.predicted(eye, time_us), track.roll) for track in rolled)
        return [each for each in expected if (distances([each.box], [face.box for face in found]) >= _NEAR).all()]

    def update(self, time_us: int, detections: Sequence[Sequence[Detection]]) -> list[list[Face]]:
        """Advances by one frame.

        Returns for each eye the detected faces and the predicted boxes of undetected tracks.
        """
        for track in self._tracks:
            track.matches = {}
        for eye, found in enumerate(detections):
            self._match(eye, time_us, found)
        for track in self._tracks:
            track.end_frame(time_us)
        self._tracks = [track for track in self._tracks if not track.is_expired(time_us)]
        return [[track.face(eye, time_us) for track in self._tracks] for eye in range(len(detections))]

    def _match(self, eye: int, time_us: int, found: Sequence[Detection]) -> None:
        """The nearest and most alike pairs first. What is left over starts a track."""
        table = distances([track.expected(eye, time_us) for track in self._tracks], [face.box for face in found])
        pairs, left_over = [(table[t, f], t, f) for t, f in np.argwhere(table < _FAR).tolist()], dict(enumerate(found))
        pairs.sort(key=lambda pair: pair[0] + _COLOUR_WEIGHT * _colour_distance(self._tracks[pair[1]], found[pair[2]]))
        for apart, t, f in pairs:
            track = self._tracks[t]
            if apart < (_FAR if track.frames == 1 else _NEAR) and f in left_over and eye not in track.matches:
                if apart >= _NEAR and not track.matches:
                    self._tracks.append(track.ghost_track())
                track.matches[eye] = left_over.pop(f)
        for face in left_over.values():
            self._tracks.append(_Track(SurrogateIdentity(int(self._rng.integers(2**63))), self._disparity, time_us))
            self._tracks[-1].matches[eye] = face


def _colour_distance(track: _Track, face: Detection) -> float:
    if track.colours is None or face.colours is None:
        return SAME_COLOURS
    return float(np.abs(track.colours - face.colours).mean())


def distances(boxes: list[np.ndarray], others: list[np.ndarray]) -> np.ndarray:
    """The (n, m) distances between the centres of n and of m boxes, in box heights, plus a penalty for differing sizes.

    IoU would not do: fast faces do not overlap from frame to frame.
    """
    (centres, heights), (other_centres, other_heights) = map(centres_and_sizes, (boxes, others))
    heights, other_heights = np.maximum(heights[:, None], 1), np.maximum(other_heights, 1)
    apart = np.linalg.norm(centres[:, None] - other_centres, axis=2)
    return np.asarray(apart / np.minimum(heights, other_heights) + 2 * np.abs(np.log(heights / other_heights)))
