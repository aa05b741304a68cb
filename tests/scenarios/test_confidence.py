"""Criteria judged on their interval, and intervals pooled over runs."""

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_1samp

from veilwing import ExposedFaces, InputError, Result, TrackedRate
from veilwing.scenarios.evidence.pooling import pooled, pooled_criteria
from veilwing.scenarios.scoring.estimates import Estimate, effective_size, exact, grouped_rate


def independent(hits, n):
    return grouped_rate(np.arange(n) < hits, np.arange(n))


def runs(criterion, estimates):
    metrics = [{criterion.metric: each} for each in estimates]
    return [Result(1, "s", 0, True, {}, each, [criterion.judge(each)], [], [], {}) for each in metrics]


@pytest.mark.parametrize(("n", "established"), [(370, False), (390, True)])
def test_no_leak_establishes_one_per_cent_only_in_enough_sightings(n, established):
    assert (binomtest(0, n).proportion_ci(method="wilson").high <= 0.01) == established
    metrics = {"exposed_face_rate": independent(0, n)}
    plain, strict = (ExposedFaces(at_most=0.01, confidence=each).judge(metrics) for each in (None, 0.95))
    assert (plain.passed, plain.established, strict.passed) == (True, established, established)
    assert ("not established" in strict.note) != established


def test_a_lower_limit_is_judged_on_the_lower_bound():
    verdict = TrackedRate(at_least=0.9, confidence=0.95).judge({"tracked_rate": independent(19, 20)})
    assert not verdict.passed


def test_another_level_is_refused():
    with pytest.raises(InputError, match=r"only be 0\.95"):
        ExposedFaces(at_most=0.01, confidence=0.99)


@pytest.mark.parametrize("hits", [0, 3, 25, 50])
def test_an_intervals_sample_size_is_recovered(hits):
    assert effective_size(independent(hits, 50)) == pytest.approx(50, abs=1.01)  # a measured spread costs one


def test_like_runs_pool_as_one_sample_and_other_figures_by_students_interval():
    rate = pooled("exposed_face_rate", [independent(2, 100), independent(4, 200)])
    assert (rate.low, rate.high) == pytest.approx(binomtest(6, 300).proportion_ci(method="wilson"), abs=3e-4)
    values = [0.02, 0.05, 0.03]
    mean = pooled("ate_m", [*map(exact, values), Estimate()])
    assert (mean.low, mean.high) == pytest.approx(ttest_1samp(values, 0).confidence_interval())


def test_pooled_intervals_hold_the_true_rate_when_runs_differ():
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        interval = pooled("recall_at_1", [independent(rng.binomial(80, p), 80) for p in rng.beta(4, 36, 8)])
        held.append(interval.low <= 0.1 <= interval.high)
    assert np.mean(held) >= 0.9


def test_the_seeds_that_a_sweep_asks_for_are_just_enough():
    criterion = ExposedFaces(at_most=0.01)
    [first] = pooled_criteria(runs(criterion, [independent(0, 50)] * 2))
    assert (first.met, first.established, first.finding) == (
        True,
        False,
        "met, and about 6 more seeds would establish it",
    )
    assert [pooled_criteria(runs(criterion, [independent(0, 50)] * n))[0].established for n in (7, 8)] == [False, True]
    [failed] = pooled_criteria(runs(criterion, [independent(5, 50)] * 2))
    assert (failed.met, failed.more_seeds) == (False, None)


def test_a_run_that_could_not_measure_keeps_a_criterion_from_being_met():
    [judged] = pooled_criteria(runs(ExposedFaces(at_most=0.01), [independent(0, 500), Estimate()]))
    assert not judged.met and not judged.established
