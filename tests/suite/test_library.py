"""The built-in scenarios against their baselines, by way of the pytest plugin."""

import pytest

from veilwing.scenarios.loading import built_in_scenarios

pytestmark = pytest.mark.long  # tests/e2e/test_run.py holds lab-walk to its baseline in every CI run

KNOWN_FAILURES = {"yard-patrol": ["ate_m"]}  # docs/scores.md has its figures


@pytest.mark.parametrize("name", built_in_scenarios())
def test_it_passes_and_is_no_worse_than_its_baseline(fly, name):
    result = fly(name)
    result.assert_no_regression(f"baselines/{name}.json")
    if result.failed_metrics == KNOWN_FAILURES.get(name):
        pytest.xfail(f"a known failure on {result.failed_metrics[0]}")
    result.assert_passed()
