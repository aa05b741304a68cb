"""Scoring what anonymizing costs SLAM, and how well the vehicle flew."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from scenarios.rig import Truth
from scenarios.scoring.estimates import Estimate, grouped_rate, grouped_ratio, grouped_rms
from slam_eval.keypoints import Retention
from slam_eval.trajectory import position_errors
from veilwing_core.pose import Pose

_BLOCK_US = 2_000_000  # frames this close together are taken as one sample


@dataclass
class NavigationLog:
    """Everything by the frame's time in microseconds. Frames that SLAM did not track are left out of its poses."""

    truth: dict[int, Pose] = field(default_factory=dict)  # of the left eye
    anonymized: dict[int, Pose] = field(default_factory=dict)
    raw: dict[int, Pose] = field(default_factory=dict)
    flown: list[np.ndarray] = field(default_factory=list)
    people: list[np.ndarray] = field(default_factory=list)
    # Keypoints retained inside edits, all inside edits, retained outside, all outside.
    keypoints: dict[int, tuple[int, ...]] = field(default_factory=dict)

    def add(self, time_us: int, truth: Truth, anonymized: Pose | None, raw: Pose | None) -> None:
        self.truth[time_us] = truth.left_eye
        self.flown.append(truth.body.position)
        self.people.append(truth.people)
        for poses, pose in ((self.anonymized, anonymized), (self.raw, raw)):
            if pose is not None:
                poses[time_us] = pose

    def add_keypoints(self, time_us: int, found: Retention) -> None:
        sets = (found.retained & found.edited, found.edited, found.retained & ~found.edited, ~found.edited)
        self.keypoints[time_us] = tuple(int(each.sum()) for each in sets)

    def metrics(self, planned: np.ndarray) -> dict[str, Estimate]:
        kept_in, inside, kept_out, outside = np.reshape(list(self.keypoints.values()), (-1, 4)).T
        blocks = _blocks(self.keypoints)
        metrics = {
            "keypoint_retention": grouped_ratio(kept_in + kept_out, inside + outside, blocks),
            "keypoint_retention_inside": grouped_ratio(kept_in, inside, blocks),
            "keypoint_retention_outside": grouped_ratio(kept_out, outside, blocks),
        }
        for ending, poses in (("", self.anonymized), ("_raw", self.raw)):
            metrics[f"ate_m{ending}"] = grouped_rms(position_errors(poses, self.truth), _blocks(poses))
            metrics[f"tracked_rate{ending}"] = grouped_rate([time in poses for time in self.truth], _blocks(self.truth))
        metrics["flight_error_m"] = grouped_rms(KDTree(planned).query(self.flown)[0], _blocks(self.truth))
        return metrics


def _blocks(times_us: Iterable[int]) -> list[int]:
    return [time // _BLOCK_US for time in times_us]
