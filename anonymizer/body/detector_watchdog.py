"""Noticing that the face detector fails silently, as it can in motion blur or in poor light."""

from __future__ import annotations

from typing import Sequence

from veilwing.anonymizer.body.person import Head, PeopleFound
from veilwing.anonymizer.detection.boxes import grown_box, longer_side, overlaps
from veilwing.anonymizer.tracking import Face

_SURE_SCORE, _FRONTAL, _PLAIN_PX = 0.75, 0.6, 24  # the second is as `Head.facing`
_CLEAR_OF_EDGE = 0.15  # in the head's size
_HOLD_US = 3_000_000  # without a plain head, nothing tells whether it has recovered


class DetectorWatchdog:
    """Takes the face detector to be failing if it finds no face at all while a head plainly shows one."""

    def __init__(self) -> None:
        self.is_failing = False
        self._failed_us = 0

    def update(self, time_us: int, found: Sequence[PeopleFound], faces: Sequence[Sequence[Face]]) -> None:
        """Advances by one frame, given each eye's people and tracked faces."""
        if any(face.found and face.paintable for of_eye in faces for face in of_eye):
            self.is_failing = False
        elif any(_is_missed(head, each, of_eye) for each, of_eye in zip(found, faces) for head in each.heads):
            self.is_failing, self._failed_us = True, time_us
        elif time_us - self._failed_us > _HOLD_US:
            self.is_failing = False


def _is_missed(head: Head, found: PeopleFound, faces: Sequence[Face]) -> bool:
    """A sound detector also misses a face that the image's edge cuts."""
    x0, y0, x1, y1 = found.mask_zoom * grown_box(head.box, _CLEAR_OF_EDGE * longer_side(head.box))
    if min(x0, y0) < 0 or x1 > found.mask.shape[1] or y1 > found.mask.shape[0]:
        return False
    is_plain = head.score >= _SURE_SCORE and head.facing[1] >= _FRONTAL and longer_side(head.box) >= _PLAIN_PX
    return is_plain and not overlaps(head.box, [face.box for face in faces if face.found]).any()
