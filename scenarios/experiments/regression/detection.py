"""Whether a run is worse than its baseline by more than chance."""

from __future__ import annotations

import math
from dataclasses import dataclass

from veilwing.core.errors import InputError
from veilwing.scenarios.criteria import Verdict
from veilwing.scenarios.experiments.regression.comparability import attacker_differences
from veilwing.scenarios.own_metric import Metric
from veilwing.scenarios.result import Result
from veilwing.scenarios.scoring.estimates import Estimate


@dataclass(frozen=True)
class _Rule:
    worse: int  # 1 if higher is worse, else -1
    least: float  # a smaller change never counts
    most: float  # a larger one always does, however wide a small sample makes the intervals
    repeats: bool = False  # whether the same frames give the same value


_RULES = {
    "recall_at_1": _Rule(1, 0.05, 0.2, repeats=True),
    "exposed_face_rate": _Rule(1, 0.005, 0.05, repeats=True),
    "body_recall_at_1": _Rule(1, 0.05, 0.2, repeats=True),
    "exposed_head_rate": _Rule(1, 0.005, 0.05, repeats=True),
    "exposed_person_rate": _Rule(1, 0.005, 0.05, repeats=True),
    "face_rate": _Rule(-1, 0.03, 0.2, repeats=True),
    "keypoint_retention": _Rule(-1, 0.02, 0.1, repeats=True),
    "ate_m": _Rule(1, 0.03, 0.2),  # its interval does not include ORB-SLAM's run-to-run variance
    "tracked_rate": _Rule(-1, 0.03, 0.2),
    "flight_error_m": _Rule(1, 0.1, 0.5),
    "loss_to_landing_s": _Rule(1, 2, 2),
}
_LEAST_OWN_CHANGE = 0.05  # of the limit
_FRAME_SETTINGS = (
    "world",
    "camera",
    "cast",
    "faults",
    "vehicle",
    "sensors",
    "sim",
    "renderer",
    "autopilot",
    "position",
)


@dataclass(frozen=True)
class Regression:
    """A reason why a comparison fails."""

    metric: str
    why: str
    comparable: bool = True  # False if the two runs measured the metric with different attackers


def regressions(baseline: Result, run: Result) -> list[Regression]:
    """Returns the metrics that are worse than the baseline's or cannot be compared. An empty list is a pass."""
    if baseline.scenario != run.scenario:
        raise InputError(f"These are runs of two scenarios: {baseline.scenario} and {run.scenario}.")
    found = {
        verdict.metric: f"it no longer meets {verdict.expected}"
        for verdict in run.criteria
        if not verdict.passed and verdict.metric not in baseline.failed_metrics
    }
    differences = attacker_differences(baseline, run)
    incomparable = {metric for each in differences for metric in each.metrics}
    same_frames = _same_frames(baseline, run)
    for metric, rule in _RULES.items():
        if metric in incomparable:
            continue
        before, after = (result.metrics.get(metric, Estimate()) for result in (baseline, run))
        if before.value is not None and after.value is None and _same_set_up(baseline, run):
            found.setdefault(metric, "it could no longer be measured")
        if before.value is None or after.value is None:
            continue
        spread = math.hypot(_margin(before, rule.worse), _margin(after, -rule.worse))
        if rule.repeats and same_frames:
            spread = 0
        allowed = min(max(rule.least, spread), rule.most)
        if (change := rule.worse * (after.value - before.value)) > allowed:
            found.setdefault(metric, f"it is worse by {change:.3f}, and chance explains {allowed:.3f}")
    for verdict in (each for each in run.criteria if each.name == Metric.__name__):
        if why := _lost_margin(verdict, baseline.metrics.get(verdict.metric, Estimate()).value):
            found.setdefault(verdict.metric, why)
    return [
        *(Regression(metric, str(each), comparable=False) for each in differences for metric in each.metrics),
        *(Regression(metric, why) for metric, why in found.items()),
    ]


def _lost_margin(verdict: Verdict, before: float | None) -> str:
    """The noise of a user's `Metric` is unknown, so its change is measured against its distance from the limit."""
    for sign, limit in ((1, verdict.at_most), (-1, verdict.at_least)):
        if limit is not None and before is not None and verdict.actual is not None:
            allowed = max(abs(limit - before) / 2, _LEAST_OWN_CHANGE * abs(limit))
            if (change := sign * (verdict.actual - before)) > allowed:
                return f"it is worse by {change:.3f}, which is over half of its distance from the limit"
    return ""


def _same_set_up(baseline: Result, run: Result) -> bool:
    return baseline.seed == run.seed and all(baseline.rig.get(key) == run.rig.get(key) for key in _FRAME_SETTINGS)


def _same_frames(baseline: Result, run: Result) -> bool:
    """Whether both runs saw identical frames.

    Only the twin with its built-in autopilot and GPS is deterministic. An edited script is detected by a change in the
    number of face sightings.
    """
    sim, autopilot, position = (run.rig.get(key, "") for key in ("sim", "autopilot", "position"))
    repeats = (sim, autopilot) == ("twin", "builtin") and position.endswith("GPS")
    before, after = (result.metrics.get("exposed_face_rate", Estimate()).n for result in (baseline, run))
    return repeats and before == after and _same_set_up(baseline, run)


def _margin(estimate: Estimate, sign: int) -> float:
    """Returns the interval's half-width on one side. Two such margins combine into Newcombe's interval."""
    end = estimate.high if sign > 0 else estimate.low
    return 0 if end is None or estimate.value is None else abs(end - estimate.value)
