"""Moving a figure along with a person whose pose does not change, which costs far less than drawing it."""

from __future__ import annotations

from dataclasses import replace
from typing import Tuple

import numpy as np

from veilwing.anonymizer.body.person import Person, Pose2D
from veilwing.anonymizer.detection.boxes import longer_side
from veilwing.anonymizer.figures.layer import Layer
from veilwing.anonymizer.reuse_cache import ReuseCache

_MOST_JOINT_SHIFT = 0.02  # in the person's size; about the noise of the person network
_MOST_TURN = 0.25  # as a change of `Pose2D.facing`


class RecentFigures(ReuseCache[Tuple[Pose2D, Layer]]):
    """The figures that were drawn into one eye's last frames, each with its pose."""

    def add(self, person: Person, layer: Layer) -> None:
        """Remembers the figure that was just drawn for a person with a pose."""
        assert person.pose is not None
        self._entries[person.surrogate] = person.time_us, (person.pose, layer)

    def moved(self, person: Person, shape: tuple[int, ...]) -> Layer | None:
        """The person's last figure, shifted to where they are in an image of this shape.

        None if their pose has changed in any other way, or if a cut at the image's edge would come into view.
        """
        if person.surrogate not in self._entries or person.pose is None:
            return None
        _, (pose, layer) = self._entries[person.surrogate]
        moves, box = person.pose.joints - pose.joints, layer.box
        shift = moves.mean(axis=0).round().astype(int)
        shift[((box[:2] <= 0) & (shift > 0)) | ((box[2:] >= shape[1::-1]) & (shift < 0))] = 0
        has_turned = np.linalg.norm(person.pose.facing - pose.facing) > _MOST_TURN
        if has_turned or np.abs(moves - shift).max() > _MOST_JOINT_SHIFT * longer_side(person.box):
            return None
        return replace(layer, corner=layer.corner + shift)
