"""Moving a figure along with a person whose pose does not change, which costs far less than drawing it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from veilwing.anonymizer.body.person import Person, Pose2D
from veilwing.anonymizer.detection.boxes import longer_side
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.figures.layer import Layer

_SLOWEST_PERIOD_US, _LONGEST_US = 85_000, 400_000
_MOST_JOINT_SHIFT = 0.02  # in the person's size; about the noise of the person network
_MOST_TURN = 0.25  # as a change of `Pose2D.facing`


@dataclass(frozen=True, eq=False)
class _Entry:
    time_us: int
    pose: Pose2D
    layer: Layer


class RecentFigures:
    """The figures that were drawn into one eye's last frames."""

    def __init__(self) -> None:
        self._entries: dict[SurrogateIdentity, _Entry] = {}
        self._time_us: int | None = None

    def advance(self, time_us: int) -> None:
        """Starts a frame, and forgets what is too old for it. A slow camera has every figure drawn afresh."""
        is_fast = self._time_us is not None and 0 < time_us - self._time_us <= _SLOWEST_PERIOD_US
        oldest_us = time_us - _LONGEST_US if is_fast else np.inf
        self._entries = {key: each for key, each in self._entries.items() if each.time_us >= oldest_us}
        self._time_us = time_us

    def add(self, person: Person, layer: Layer) -> None:
        """Remembers the figure that was just drawn for a person with a pose."""
        assert person.pose is not None
        self._entries[person.surrogate] = _Entry(person.time_us, person.pose, layer)

    def moved(self, person: Person, shape: tuple[int, ...]) -> Layer | None:
        """The person's last figure, shifted to where they are in an image of this shape.

        None if their pose has changed in any other way, or if a cut at the image's edge would come into view.
        """
        if (entry := self._entries.get(person.surrogate)) is None or person.pose is None:
            return None
        moves, box = person.pose.joints - entry.pose.joints, entry.layer.box
        shift = moves.mean(axis=0).round().astype(int)
        shift[((box[:2] <= 0) & (shift > 0)) | ((box[2:] >= shape[1::-1]) & (shift < 0))] = 0
        has_turned = np.linalg.norm(person.pose.facing - entry.pose.facing) > _MOST_TURN
        if has_turned or np.abs(moves - shift).max() > _MOST_JOINT_SHIFT * longer_side(person.box):
            return None
        return replace(entry.layer, corner=entry.layer.corner + shift)
