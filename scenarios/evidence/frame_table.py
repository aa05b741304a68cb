"""A row for each frame of a flight: `frames.csv`, and the ground truth that a user's `Metric` is given."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilwing.scenarios.evidence.events import Event
from veilwing.scenarios.scoring.metric import ScoredFrame

FILE_NAME = "frames.csv"
_COLUMNS = (
    "frame", "time_s", "north_m", "east_m", "down_m", "flying", "output", "faces_in_view", "covers",
    "keypoint_retention", "tracked", "tracked_raw", "latency_ms", "exposed_faces", "exposed_people",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class TrueFrame:
    """The ground truth at one camera frame, in the NED world frame and in metres."""

    time_s: float  # since the first frame
    position: np.ndarray  # (3,): the vehicle's
    rotation: np.ndarray  # (3, 3): from its FRD body frame
    people: np.ndarray  # (n, 2): north and east, in the order of the cast
    flying: bool


@dataclass(frozen=True)
class TruthLog:
    """What a `Metric`'s function is given."""

    frames: Sequence[TrueFrame]


class FrameTable:
    """Keeps a few numbers of each frame."""

    def __init__(self) -> None:
        self.times_us: list[int] = []
        self._truth: list[TrueFrame] = []
        self._rows: list[list[object]] = []

    @property
    def truth(self) -> TruthLog:
        """The ground truth of all frames so far."""
        return TruthLog(tuple(self._truth))

    def add(self, frame: ScoredFrame) -> None:
        """Records the next frame."""
        self.times_us.append(frame.time_us)
        truth, output, time_s = frame.sample.truth, frame.output, (frame.time_us - self.times_us[0]) / 1e6
        self._truth.append(
            TrueFrame(time_s, truth.body.position, truth.body.rotation, truth.people, frame.sample.flying)
        )
        retained = frame.retention.retained if output.anonymized else ()
        self._rows.append(
            [
                len(self._rows),
                round(time_s, 3),
                *(truth.body.position.round(3) + 0.0).tolist(),
                int(frame.sample.flying),
                "anonymized" if output.anonymized else "skipped" if output.skipped else "dropped",
                sum(map(len, truth.sightings)),
                sum(map(len, output.anonymized.faces)) if output.anonymized else None,
                round(float(np.mean(retained)), 4) if len(retained) else None,
                int(output.pose is not None),
                int(frame.raw_pose is not None),
                frame.latency_us / 1000 if frame.latency_us else None,  # it is 0 if computing time is not simulated
            ]
        )

    def write(self, folder: Path, events: Sequence[Event], has_people: bool) -> None:
        """Writes `frames.csv`. Without `has_people`, exposed people were not recorded, and their column is empty."""
        counts = Counter((event.kind, event.frame) for event in events)
        with (folder / FILE_NAME).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(_COLUMNS)
            for number, row in enumerate(self._rows):
                people = counts["exposed_person", number] if has_people else None
                writer.writerow([*row, counts["exposed_face", number], people])
