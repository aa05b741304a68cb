"""The built-in scenarios against their baselines, by way of the pytest plugin."""

import pytest

from veilwing.scenarios.loading import built_in_scenarios

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", built_in_scenarios())
def test_it_passes_and_is_no_worse_than_its_baseline(fly, name):
    result = fly(name, region="person" if name == "yard-patrol" else None)
    result.assert_no_regression(f"baselines/{name}.json")
    result.assert_passed()
