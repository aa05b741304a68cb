"""Re-identifies tracks after an occlusion, so that a person keeps the same synthetic face."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from veilwing.anonymizer.tracking import SAME_COLOURS, distances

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


class TrackReid:
    """Links a new track to an ended one by time, position and colour. A track's id is its surrogate's seed."""

    def __init__(self) -> None:
        self._spans: dict[int, _Span] = {}
        self._faces: dict[int, int] = {}
        self._continued: set[int] = set()

    def add(self, track: int, shot: int, time_us: int, box: np.ndarray, colours: np.ndarray | None) -> None:
        """Records a detection, in order of time. Only a confident one has `colours`."""
        if span := self._spans.get(track):
            span.end_us, span.last_box = time_us, box
            if colours is not None:
                span.colour_sum, span.count = span.colour_sum + colours, span.count + 1
        elif colours is not None:
            self._spans[track] = _Span(shot, time_us, time_us, box, box, colours)

    def identity_seed(self, track: int) -> int | None:
        """Returns the seed of the same person's first track, fixed once returned.

        It is None before a confident detection.
        """
        if track not in self._faces and (span := self._spans.get(track)):
            self._spans = {
                n: end for n, end in self._spans.items() if span.start_us - end.end_us < 2 * _LONGEST_ABSENCE_US
            }
            colour_distances = {
                other: np.abs(end.colour_sum / end.count - span.colour_sum / span.count).mean()
                for other, end in self._spans.items()
                if other in self._faces
                and other not in self._continued
                and end.shot == span.shot
                and 0 < span.start_us - end.end_us < _LONGEST_ABSENCE_US
                and distances([end.last_box], [span.first_box]).item() < _FURTHEST_HEIGHTS
            }
            best = min(colour_distances, key=colour_distances.__getitem__, default=track)
            if colour_distances and colour_distances[best] < SAME_COLOURS:
                self._continued.add(best)
                self._faces[track] = self._faces[best]
            else:
                self._faces[track] = track
        return self._faces.get(track)
