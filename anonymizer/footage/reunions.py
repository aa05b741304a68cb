"""Giving someone who comes out from behind another person their new face back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anonymizer.tracking import SAME_COLOURS, distance

_LONGEST_ABSENCE_US, _FURTHEST_HEIGHTS = 3_000_000, 5


@dataclass(eq=False)
class _Span:
    shot: int
    start_us: int
    end_us: int
    first_box: np.ndarray
    last_box: np.ndarray
    colour_sum: np.ndarray
    count: int = 1


class Reunions:
    def __init__(self) -> None:
        self._spans: dict[int, _Span] = {}

    def add(self, track: int, shot: int, time_us: int, box: np.ndarray, colours: np.ndarray) -> None:
        """A sure sighting, in order of time."""
        span = self._spans.get(track)
        if span is None:
            self._spans[track] = _Span(shot, time_us, time_us, box, box, colours)
        else:
            span.end_us, span.last_box = time_us, box
            span.colour_sum, span.count = span.colour_sum + colours, span.count + 1

    def first_tracks(self, count: int) -> np.ndarray:
        """For each track, the first of the same person."""
        first = np.arange(count)
        open_ends: dict[int, _Span] = {}
        for track, span in self._spans.items():
            now = span.start_us
            open_ends = {n: end for n, end in open_ends.items() if now - end.end_us < _LONGEST_ABSENCE_US}
            unlike = {
                number: np.abs(end.colour_sum / end.count - span.colour_sum / span.count).mean()
                for number, end in open_ends.items()
                if end.shot == span.shot
                and end.end_us < now
                and distance(end.last_box, span.first_box) < _FURTHEST_HEIGHTS
            }
            best = min(unlike, key=unlike.__getitem__, default=-1)
            if unlike and unlike[best] < SAME_COLOURS:
                first[track] = first[best]
                del open_ends[best]
            open_ends[track] = span
        return first
