"""The events of a flight: each thing that went wrong or changed, with its frame and, for a leak, its pictures."""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from veilwing.anonymizer.imaging.cover import window

# The kinds of event that count against each metric.
KINDS_OF_METRIC = {
    "exposed_face_rate": ("exposed_face",),
    "recall_at_1": ("named_face",),
    "exposed_person_rate": ("exposed_person",),
    "body_recall_at_1": ("named_person",),
    "keypoint_retention": ("dropped_frame",),
    "tracked_rate": ("slam_lost", "dropped_frame", "skipped_frame"),
    "ate_m": ("slam_lost",),
    "rpe_m": ("slam_lost",),
    "skipped_frame_rate": ("skipped_frame",),
    "collisions": ("collision",),
    "flight_completed": ("collision", "fault", "mode_change"),
    "flight_error_m": ("fault",),
    "loss_to_landing_s": ("fault", "mode_change"),
}
EYE_NAMES = ("left", "right")
_PICTURES_A_KIND, _PICTURE_PX, _MARGIN = 100, 160, 0.4


@dataclass(frozen=True)
class Event:
    """One event. `time_s` and `frame` count from the camera's first frame."""

    kind: str
    time_s: float
    frame: int
    eye: int | None = None  # 0 is the left
    person: int | None = None  # index into the gallery
    size_px: int | None = None  # of the face or the person. The larger, the worse.
    detail: str = ""

    def __str__(self) -> str:
        parts = [f"{self.kind.replace('_', ' ')} at {self.time_s:.1f} s, frame {self.frame}"]
        if self.eye is not None:
            parts.append(f"{EYE_NAMES[self.eye]} eye, person {self.person} of the gallery, {self.size_px} px")
        return ", ".join(parts) + (f": {self.detail}" if self.detail else "")


class Incident(NamedTuple):
    """An event of the vehicle, on the rig's clock."""

    kind: str
    time_us: int
    detail: str = ""


class Sighting(NamedTuple):
    """A face or a person in one image."""

    person: int
    time_us: int
    eye: int
    box: Sequence[float]

    @property
    def size_px(self) -> int:
        """The box's longer side."""
        return round(max(self.box[2] - self.box[0], self.box[3] - self.box[1]))

    def cut(self, image: np.ndarray) -> np.ndarray:
        """The part of its image around it."""
        return image[window(np.reshape(self.box, (2, 2)), image.shape, _MARGIN * self.size_px)[0]]


class Leak(NamedTuple):
    """A sighting that is exposed in the output. The box of a copy is where the copy appears."""

    sighting: Sighting
    is_copy: bool = False


class EventLog:
    """Collects events in any order. To keep memory flat, only the largest sightings of each kind keep pictures."""

    def __init__(self) -> None:
        self._events: list[tuple[Incident, Sighting | None]] = []
        self._pictures: dict[str, list[tuple[int, int, list[bytes]]]] = defaultdict(list)  # heaps, by size

    def add(self, incident: Incident) -> None:
        """Records an event that concerns no person."""
        self._events.append((incident, None))

    def add_sighting(self, kind: str, sighting: Sighting, pictures: Sequence[np.ndarray], detail: str = "") -> None:
        """Records an event about a person, with their raw and anonymized crop."""
        heap, rank = self._pictures[kind], (sighting.size_px, -len(self._events))
        if all(each.size for each in pictures) and (len(heap) < _PICTURES_A_KIND or rank > heap[0][:2]):
            push = heapq.heappush if len(heap) < _PICTURES_A_KIND else heapq.heappushpop
            push(heap, (*rank, [_jpeg(each) for each in pictures]))
        self._events.append((Incident(kind, sighting.time_us, detail), sighting))

    def in_order(self, frame_times_us: Sequence[int]) -> list[tuple[Event, list[bytes]]]:
        """Each event with its JPEG pictures, if it has kept them, in order of time."""
        pictures = {-order: jpegs for heap in self._pictures.values() for _, order, jpegs in heap}
        start_us = min(frame_times_us, default=min((each.time_us for each, _ in self._events), default=0))
        events = []
        for order, ((kind, time_us, detail), seen) in enumerate(self._events):
            frame = max(bisect_right(frame_times_us, time_us) - 1, 0)
            event = Event(kind, round((time_us - start_us) / 1e6, 3), frame, detail=detail)
            if seen:
                event = replace(event, eye=seen.eye, person=seen.person, size_px=seen.size_px)
            events.append((event, pictures.get(order, [])))
        return sorted(events, key=lambda each: each[0].time_s)


def events_against(metric: str, events: Sequence[Event]) -> list[Event]:
    """The events that count against a metric, in order of time."""
    return [event for event in events if event.kind in KINDS_OF_METRIC.get(metric, ())]


def _jpeg(image: np.ndarray) -> bytes:
    if (zoom := _PICTURE_PX / max(image.shape)) < 1:
        size = [max(round(zoom * side), 1) for side in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
