"""`keypoint_retention_static`."""

from __future__ import annotations

import numpy as np

from veilwing.scenarios.scoring.estimates import Estimate, grouped_ratio
from veilwing.scenarios.scoring.metric import ScoredFrame, blocks_of


class StaticRetentionMetric:
    """Keypoint retention on the static scene: among the keypoints that lie on nobody, which are those SLAM needs."""

    def __init__(self) -> None:
        self._counts: dict[int, tuple[int, int]] = {}  # by time: those retained, and all

    def update(self, frame: ScoredFrame) -> None:
        """Counts the left eye's keypoints outside everyone's true mask, on a rig that labels whole people."""
        if frame.output.skipped or frame.sample.bodies is None:
            return
        on_people = np.zeros(frame.sample.raw.images[0].shape[:2], bool)
        for person in frame.sample.bodies[0]:
            on_people[person.window] |= person.mask
        x, y = frame.retention.raw_points.round().astype(int).T
        retained = frame.retention.retained[~on_people[y, x]]
        self._counts[frame.time_us] = int(retained.sum()), len(retained)

    def result(self) -> dict[str, Estimate]:
        """The share of those keypoints that were retained."""
        retained, found = np.reshape(list(self._counts.values()), (-1, 2)).T
        return {"keypoint_retention_static": grouped_ratio(retained, found, blocks_of(self._counts))}
