"""The built-in scenarios against their baselines, by way of the pytest plugin."""

import pytest

from scenarios.loading import built_in_scenarios

SHORT = ("link-loss",)  # tests/test_run.py also holds lab-walk to its baseline
KNOWN_FAILURES = {
    "dusk": "keypoint_retention is 0.884",
    "fast-yaw": "ORB-SLAM loses the turn in some runs, with a tracked_rate of 0.895",
}


def marks_of(name):
    known = [pytest.mark.xfail(reason=KNOWN_FAILURES[name], raises=AssertionError)] if name in KNOWN_FAILURES else []
    return [pytest.mark.long] * (name not in SHORT) + known


SCENARIOS = [pytest.param(name, marks=marks_of(name)) for name in built_in_scenarios()]


@pytest.mark.parametrize("name", SCENARIOS)
def test_it_passes_and_is_no_worse_than_its_baseline(fly, name):
    result = fly(name)
    result.assert_passed()
    result.assert_no_regression(f"baselines/{name}.json")
