"""The outcome of a sweep. Its report.json is `Sweep`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from veilwing.scenarios.evidence.pooling import PooledCriterion
from veilwing.scenarios.result import Result

FORMAT = 1
METRICS = ("recall_at_1", "exposed_face_rate", "face_rate", "keypoint_retention", "ate_m", "tracked_rate")


@dataclass(frozen=True)
class SweptRun:
    """The summary of one run in a sweep."""

    folder: str
    settings: dict[str, str]
    seed: int
    passed: bool | None  # None if the run ended in an error
    remark: str  # the error, or the criteria that failed
    metrics: dict[str, float | None]

    @staticmethod
    def of(folder: str, settings: dict[str, str], seed: int, outcome: Result | Exception) -> SweptRun:
        """Summarizes a run's result, or the exception that ended it."""
        if isinstance(outcome, Exception):
            return SweptRun(folder, settings, seed, None, str(outcome), dict.fromkeys(METRICS))
        names = (*METRICS, *(verdict.metric for verdict in outcome.criteria))
        metrics = {name: outcome.metrics[name].value for name in names}
        return SweptRun(folder, settings, seed, outcome.passed, ", ".join(outcome.failed_metrics), metrics)


@dataclass(frozen=True)
class Group:
    """The runs that differ only in their seed."""

    label: str
    runs: list[SweptRun]

    def values(self, metric: str) -> np.ndarray:
        """Returns a metric's values over the runs that measured it."""
        return np.array([run.metrics[metric] for run in self.runs if run.metrics.get(metric) is not None])


@dataclass(frozen=True)
class Sweep:
    """All the runs of a parameter sweep over one scenario."""

    format: int
    sweep: str  # the scenario
    rig: dict[str, str]  # the components used, with every value of those that varied
    runs: list[SweptRun]
    pooled: dict[str, list[PooledCriterion]] = field(default_factory=dict)  # by the label of a group

    @property
    def lost(self) -> list[SweptRun]:
        """The runs that ended in an error and have no result."""
        return [run for run in self.runs if run.passed is None]

    @property
    def groups(self) -> list[Group]:
        """The runs grouped by their settings, each group labelled with the settings that vary."""
        varied = [key for key in self.runs[0].settings if len({run.settings[key] for run in self.runs}) > 1]
        labels = [", ".join(f"{key}={run.settings[key]}" for key in varied) or self.sweep for run in self.runs]
        return [
            Group(label, [run for run, run_label in zip(self.runs, labels) if run_label == label])
            for label in dict.fromkeys(labels)
        ]


def shared_rig(results: Sequence[Result]) -> dict[str, str]:
    """Merges the runs' rig descriptions, joining values that differ with " / "."""
    parts = dict.fromkeys(part for result in results for part in result.rig)
    return {part: " / ".join(dict.fromkeys(each.rig[part] for each in results if part in each.rig)) for part in parts}
