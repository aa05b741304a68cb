"""Searching a live stream for faces: in full now and then, and otherwise guided by its people and its tracks."""

from __future__ import annotations

import numpy as np

from veilwing.anonymizer.body.person import PeopleFound
from veilwing.anonymizer.detection.boxes import grown_box, longer_side, overlaps
from veilwing.anonymizer.detection.detector import Detection, Detector, Hints
from veilwing.anonymizer.detection.yunet import YuNet
from veilwing.anonymizer.tracking import Tracker
from veilwing.core.frames import RawFrame

_FULL_EVERY_US = 250_000  # of one image; the eyes of a stereo pair take turns
_REACH = 0.35  # around a head or a tracked face, in its size
_ON_SOMEONE = 0.05  # the probability of a person


class GuidedSearch:
    """Finds the faces in one stream of frames. The eyes of a frame may be searched concurrently."""

    def __init__(self, detector: Detector, tracks: Tracker) -> None:
        self._detector, self._tracks = detector, tracks
        self._periods: dict[int, int] = {}  # by eye, the period in which it was last searched in full

    def __call__(self, raw: RawFrame, eye: int, people: PeopleFound | None) -> list[Detection]:
        """Detects the faces in one eye. Call it before the tracker's `update` for that frame."""
        image, period = raw.images[eye], (raw.time_us // _FULL_EVERY_US + eye) // len(raw.images)
        # Another network may not find at half resolution what YuNet does.
        if people and self._periods.get(eye) == period and isinstance(self._detector.network, YuNet):
            found = self._detector(image, self._hints(raw.time_us, eye, people))
        else:
            found, self._periods[eye] = self._detector(image), period
        # A rolled face is easy to miss in the whole image, and easy to find again at its known position and roll.
        if missing := self._tracks.missing_rolled(eye, raw.time_us, found):
            return found + self._detector.near(image, missing)
        return found

    def _hints(self, time_us: int, eye: int, people: PeopleFound) -> Hints:
        """A face that the person network has missed is mostly behind another head, or on a body without one."""
        boxes = [head.box for head in people.heads] + self._tracks.predicted(eye, time_us)
        regions = [grown_box(box, _REACH * longer_side(box)) for box in boxes]
        regions += [body.box for body in people.bodies if not overlaps(body.box, boxes).any()]
        return Hints(np.reshape(regions, (-1, 4)), lambda boxes: people.probability_at_centres(boxes) >= _ON_SOMEONE)
