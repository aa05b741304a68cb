"""Pooling a metric over the runs of a sweep, and the number of seeds that would establish a criterion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from veilwing.scenarios.criteria import Verdict, is_within
from veilwing.scenarios.result import Result
from veilwing.scenarios.scoring.estimates import Estimate, effective_size, wilson

_MOST_SEEDS = 1000
_RATES = (
    *("recall_at_1", "body_recall_at_1", "exposed_face_rate", "exposed_head_rate", "exposed_person_rate"),
    *("face_rate", "tracked_rate", "skipped_frame_rate"),
)  # and their parts, whose names begin with these


@dataclass(frozen=True)
class PooledCriterion:
    """One criterion over several runs."""

    metric: str
    expected: str
    pooled: Estimate
    met: bool  # by the pooled value
    established: bool
    more_seeds: int | None  # that would establish it if they were like these; None if no likely number would
    note: str = ""  # why a run could not judge it

    @property
    def finding(self) -> str:
        """The result in a few words."""
        if not self.met:
            return f"not met ({self.note})" if self.note else "not met"
        if self.established:
            return "established at 95%"
        if self.more_seeds is None:
            return "met, and not established"
        return f"met, and about {self.more_seeds} more {'seed' if self.more_seeds == 1 else 'seeds'} would establish it"


def pooled(metric: str, estimates: Sequence[Estimate], runs: int | None = None) -> Estimate:
    """The metric over independent runs. With `runs`, the interval is what that many runs like these would give.

    A rate gets Wilson's interval on the sum of the runs' effective sizes, reduced if the runs differ by more than
    chance. Anything else gets Student's interval on the mean, which one run cannot give.
    """
    measured = [each for each in estimates if each.value is not None]
    if not measured:
        return Estimate()
    values, counts = np.array([(each.value, each.n) for each in measured], float).T
    runs = round((runs or len(estimates)) * len(measured) / len(estimates))
    if metric.startswith(_RATES):
        sizes, rate = np.array([effective_size(each) for each in measured]), float(np.average(values, weights=counts))
        chi_square = (sizes * (values - rate) ** 2).sum() / max(rate * (1 - rate), 1e-9)
        size = counts.sum() ** 2 / (counts**2 / sizes).sum() / max(chi_square / max(len(values) - 1, 1), 1)
        return wilson(rate, size * runs / len(measured), int(counts.sum()))
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, n=1)
    half = float(student.ppf(0.975, runs - 1) * values.std(ddof=1) / np.sqrt(runs))
    return Estimate(mean, mean - half, mean + half, len(values))


def pooled_criteria(results: Sequence[Result]) -> list[PooledCriterion]:
    """Each criterion of these runs. One that any run could not judge is not met."""
    verdicts: dict[tuple[str, str], list[Verdict]] = {}
    for verdict in (each for result in results for each in result.criteria):
        verdicts.setdefault((verdict.metric, verdict.expected), []).append(verdict)
    return [_pooled_criterion(each, results) for each in verdicts.values()]


def _pooled_criterion(verdicts: Sequence[Verdict], results: Sequence[Result]) -> PooledCriterion:
    metric, limits = verdicts[0].metric, (verdicts[0].at_least, verdicts[0].at_most)
    estimates = [result.metrics.get(metric, Estimate()) for result in results]
    note = next((each.note for each in verdicts if each.note and not each.is_only_unestablished), "")

    def is_established(runs: int) -> bool:
        interval = pooled(metric, estimates, runs)
        return is_within(interval.low, *limits) and is_within(interval.high, *limits)

    together = pooled(metric, estimates)
    met = not note and is_within(together.value, *limits)
    needed = None
    if met and together.low is not None and is_established(_MOST_SEEDS + len(results)):
        needed = next(more for more in range(_MOST_SEEDS + 1) if is_established(len(results) + more))
    return PooledCriterion(metric, verdicts[0].expected, together, met, needed == 0, needed, note)
