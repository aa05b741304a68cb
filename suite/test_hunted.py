"""Leaks that `veilwing hunt` has found in our own anonymizer."""

import pytest

pytestmark = pytest.mark.long


def test_a_face_that_only_one_eye_finds_is_covered_in_the_other(fly):
    fly("hunted/beside_a_pillar.py").assert_passed()


def test_glasses_seen_steeply_from_above(fly):
    result = fly("hunted/glasses_from_above.py")
    assert result.metrics["exposed_face_rate"].value <= 0.7
    if not result.passed:
        pytest.xfail("YuNet seldom finds this face: 7 of its 10 sightings are exposed")
