"""The timeline of a run's page: its events in lanes, and the worst of those against each failed criterion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from veilwing.scenarios.evidence.events import KINDS_OF_METRIC, Event

_WORST = 3
_INTO_FRAME_S = 0.005  # a player that seeks to a frame's very start may show the one before


@dataclass(frozen=True)
class Mark:
    """An event as the page shows it."""

    number: int
    event: Event
    share: float  # of the timeline's length
    video_s: float
    pictures: Sequence[bytes]  # raw and anonymized, as JPEG

    @property
    def text(self) -> str:
        """A sentence that describes it."""
        return str(self.event)[0].upper() + str(self.event)[1:]


class Timeline:
    """The marks of a flight that was filmed for `filmed_s`, and whose video begins at `video_start_s`."""

    def __init__(self, events: Sequence[tuple[Event, Sequence[bytes]]], filmed_s: float, video_start_s: float) -> None:
        self.marks = [
            Mark(
                number,
                event,
                min(max(event.time_s / max(filmed_s, 1e-3), 0), 1),
                max(event.time_s - video_start_s, 0) + _INTO_FRAME_S,
                pictures,
            )
            for number, (event, pictures) in enumerate(events)
        ]
        kinds = sorted({mark.event.kind for mark in self.marks})
        self.lanes = {kind: [mark for mark in self.marks if mark.event.kind == kind] for kind in kinds}

    def worst(self, metric: str) -> list[Mark]:
        """The largest sightings that count against a metric, or else its earliest events of the most direct kind."""
        marks = [mark for kind in KINDS_OF_METRIC.get(metric, ()) for mark in self.lanes.get(kind, [])]
        return sorted(marks, key=lambda mark: (not mark.pictures, -(mark.event.size_px or 0)))[:_WORST]
