"""The built-in scenarios against their baselines, by way of the pytest plugin."""

import pytest

from veilwing.scenarios.loading import built_in_scenarios

pytestmark = pytest.mark.long
KNOWN_FAILURES = {  # on the baseline's seed
    "desk": "a few faces are exposed",
    "fast-yaw": "dlib names too few of the raw faces",
    "occlusion": "keypoint_retention is under 0.9",
    "plaza-crowd": "face_rate is under 0.9",
    "yard-patrol": "body_recall_at_1 is over 0.05",
}


@pytest.mark.parametrize("name", built_in_scenarios())
def test_it_passes_and_is_no_worse_than_its_baseline(fly, name):
    result = fly(name, seed=313, region="person") if name == "yard-patrol" else fly(name, seed=212)
    result.assert_no_regression(f"baselines/{name}.json")
    if name in KNOWN_FAILURES and not result.passed:
        pytest.xfail(KNOWN_FAILURES[name])
    result.assert_passed()
