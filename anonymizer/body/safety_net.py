"""The safety net: a cover for each head whose face was not found, and none for a doubtful face on nobody."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping, Sequence

import numpy as np

from veilwing.anonymizer.body.detector_watchdog import DetectorWatchdog
from veilwing.anonymizer.body.person import Head, PeopleFound
from veilwing.anonymizer.detection.boxes import centre_of, centres_and_sizes, grown_box, longer_side, overlaps
from veilwing.anonymizer.detection.detector import Detection
from veilwing.anonymizer.imaging.cover import box_region
from veilwing.anonymizer.tracking import Face, Tracker

HEAD_SCORE = 2.0**-8  # stands for a face detector's score, below any that one gives. So a head is never painted.
_NO_POINTS = np.zeros((5, 2))
_HEAD_HEIGHT_M = 0.25
_COVER_SHARE = 0.85  # of a head's box. The cover reaches a quarter further, as it does around a face's box.
_COVER_DROP = 0.06  # of its height, since a chin matters more than the top of the hair
_SHOWS_FACE, _FACE_MARGIN = -0.3, 0.16  # as `Head.facing`, and in the size of the box
_TURNED, _PROFILE_MARGIN = 0.3, 0.45  # likewise
_NOSE_PX = 7  # how far a profile's nose and lips may reach beyond the mask, which is coarse
_NEAR_HEAD_PX, _CHIN_MARGIN = 56, 0.3
# A head is inferred in the top of a body's box, down to so many of its widths. A wider box without one is mostly legs.
_TOP_WIDTHS, _WIDEST_HEADLESS_PX, _SURE_TOP, _EDGE_PX = 1.3, 80, 0.85, 8
_SURE_BODY = 0.5  # a weaker one without a head is mostly a flag, a post or a bottle
_CORE_INSET = 0.15  # of a detected head's shorter side; the box inside that is covered whatever the mask says
_LEAST_COVER_PX = 11  # the network places a tiny head only to within a few pixels
# The probabilities of a person from which a doubtful face keeps its cover, and from which an expected head gets one.
_FACE_ON_SOMEONE, _HEAD_ON_SOMEONE = 0.05, 0.1
_SURELY_SOMEONE = 0.6  # the probability from which a lost face's cover may be trimmed
_COVERED_FROM = 0.25  # of the highest probability in a cover, where that is trimmed to the people in it
_DOUBTFUL_BELOW = 0.5
_FOLLOWED_FROM = 0.66  # a weaker head is false as often as not, and is covered only where it is found
_MOST_HEAD_FACES = 2.4  # a head's size, in the size of its face


class SafetyNet:
    """Follows the heads in one stream of frames, as `Tracker` follows the faces."""

    def __init__(self, rng: np.random.Generator, baseline_m: float) -> None:
        self._tracker = Tracker(rng, baseline_m, _HEAD_HEIGHT_M)
        self.watchdog = DetectorWatchdog()
        self._turned_away: set[int] = set()  # by the track's seed, when it was last seen
        self._sure: set[int] = set()  # likewise, at any time

    def forget(self) -> None:
        """Drops all tracks, as after a shot cut."""
        self._tracker.forget()

    def update(self, time_us: int, found: Sequence[PeopleFound], faces: Sequence[Sequence[Face]]) -> list[list[Face]]:
        """Advances by one frame. Returns for each eye the heads to cover, given the faces that are being concealed."""
        self.watchdog.update(time_us, found, faces)
        heads = [{_as_detection(head): head for head in self._heads(*of_eye)} for of_eye in zip(found, faces)]
        tracked = self._tracker.update(time_us, [list(each) for each in heads])
        seen = [
            (head.surrogate.seed, each[head.found]) for eye, each in zip(tracked, heads) for head in eye if head.found
        ]
        away = self._turned_away | {seed for seed, _ in seen}
        self._turned_away = away - {seed for seed, head in seen if not head.is_turned_away}
        self._sure |= {seed for seed, head in seen if head.score >= _FOLLOWED_FROM}
        for seeds in (self._turned_away, self._sure):
            seeds &= {head.surrogate.seed for head in tracked[0]}
        return list(map(self._to_cover, tracked, heads, found, faces))

    def _heads(self, found: PeopleFound, faces: Sequence[Face]) -> list[Head]:
        """While the face detector is failing, nothing else would hide a face beside or behind another head."""
        heads = found.heads + _inferred_heads(found, faces)
        if not self.watchdog.is_failing:
            return heads
        return heads + [replace(head, facing=np.zeros(2)) for head in found.faint_heads]

    def _to_cover(
        self, heads: Sequence[Face], seen: Mapping[Detection, Head], found: PeopleFound, faces: Sequence[Face]
    ) -> list[Face]:
        """A head that is only expected has a wide box, of which only the part that shows a person needs a cover."""
        covers, with_faces = [], _heads_of([face for face in faces if face.paintable], heads)
        for head in (each for each in heads if each not in with_faces):
            is_followed = head.surrogate.seed in self._sure or self.watchdog.is_failing
            if head.surrogate.seed not in self._turned_away and (head.found or is_followed):
                box = _cover_of(head.box, seen[head.found]) if head.found else found.trimmed(head.box, _HEAD_ON_SOMEONE)
                if box is not None:
                    covers.append(kept_to_people(replace(head, box=box), found, _core_of(head)))
        return covers


def is_on_nobody(face: Face, found: PeopleFound) -> bool:
    """Whether a face that was never confirmed lies on no person, so that it is part of the scenery."""
    if face.confirmed or (face.found and face.found.score >= _DOUBTFUL_BELOW):
        return False
    return found.person_probability(face.box) < _FACE_ON_SOMEONE


def kept_to_people(face: Face, found: PeopleFound, core: np.ndarray | None = None) -> Face:
    """Leaves the scenery out of a cover that is wider than a face, as it is where the face's place is uncertain.

    The box `core` stays covered. So does all of a confirmed face's box, unless someone is surely there.
    """
    most = found.person_probability(face.box)
    if face.confirmed and most < _SURELY_SOMEONE:
        return face
    polygons = found.outlines_within(
        box_region(face.box), _COVERED_FROM * most, [] if core is None else [box_region(core)], _NOSE_PX
    )
    return replace(face, cover=tuple(polygon - face.box[:2] for polygon in polygons))


def _as_detection(head: Head) -> Detection:
    size = np.maximum(_COVER_SHARE * (head.box[2:] - head.box[:2]), _LEAST_COVER_PX)
    centre = centre_of(head.box) + (0, _COVER_DROP * size[1])
    return Detection(np.concatenate([centre - size / 2, centre + size / 2]), HEAD_SCORE, _NO_POINTS)


def _core_of(head: Face) -> np.ndarray | None:
    return grown_box(head.box, -_CORE_INSET * min(head.box[2:] - head.box[:2])) if head.found else None


def _cover_of(box: np.ndarray, head: Head) -> np.ndarray:
    """A head that probably shows its face gets a margin. The others are many, and it would cost keypoints.

    From above, the network's box ends at a cap's brim, and a near face shows below it. In profile the box can end
    at the hair.
    """
    size = longer_side(box)
    box = grown_box(box, _FACE_MARGIN * size) if head.facing[1] > _SHOWS_FACE else box
    ahead = _PROFILE_MARGIN * size * head.facing[0] * (abs(head.facing[0]) > _TURNED)
    return box + (min(ahead, 0), 0, max(ahead, 0), _CHIN_MARGIN * size * (size >= _NEAR_HEAD_PX))


def _inferred_heads(found: PeopleFound, faces: Sequence[Face]) -> list[Head]:
    """A head at the top of each narrow body that has no head or face, as when half of it is behind a pillar."""
    known, heads = [head.box for head in found.heads] + [face.box for face in faces], []
    for body in (each for each in found.bodies if each.score >= _SURE_BODY):
        x0, y0, x1, y1 = body.box.tolist()
        top = np.array([x0, y0, x1, y0 + min(y1 - y0, _TOP_WIDTHS * (x1 - x0))])
        is_sliver = x1 - x0 < min(y1 - y0, _WIDEST_HEADLESS_PX) and y0 > _EDGE_PX
        has_head = is_sliver and overlaps(grown_box(body.box, 0.1 * (y1 - y0)), known).any()
        if is_sliver and not has_head and found.person_probability(top) >= _SURE_TOP:
            heads.append(Head(top, 0, np.zeros(2)))
    return heads


def _heads_of(faces: Sequence[Face], heads: Sequence[Face]) -> set[Face]:
    """The heads that are concealed with confirmed faces: those centred in one, and the nearest that holds its centre.

    The second is for a turned face, which is at its head's side. An expected head's box is larger, and less certain.
    """
    boxes = np.reshape([head.box for head in heads], (-1, 4))
    (centres, sizes), is_found = centres_and_sizes(boxes), [head.found is not None for head in heads]
    slacks, mosts = np.where(is_found, 0.0, 0.25)[:, None], np.where(is_found, 1.0, 1.4) * _MOST_HEAD_FACES
    concealed: set[Face] = set()
    for face in faces:
        centre, size = centre_of(face.box), longer_side(face.box)
        ratios, reaches = sizes / size, face.box + slacks * size * (-1, -1, 1, 1)
        within = np.flatnonzero((ratios < _MOST_HEAD_FACES) & _holds(reaches, centres))
        around = np.flatnonzero((ratios > 0.9) & (ratios < mosts) & _holds(boxes, centre))
        nearest = around[np.argsort(np.hypot(*(centres[around] - centre).T), kind="stable")[:1]]
        concealed.update(heads[index] for index in (*within, *nearest))
    return concealed


def _holds(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each of (n, 4) boxes holds its point, or the one point."""
    return np.asarray(((boxes[:, :2] <= points) & (points <= boxes[:, 2:])).all(axis=1))
