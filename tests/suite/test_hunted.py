"""Leaks that `veilwing hunt` has found in our own anonymizer."""

import pytest

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", ["beside_a_pillar", "glasses_from_above", "dim_and_half_hidden"])
def test_a_face_that_once_leaked_is_concealed(fly, name):
    fly(f"hunted/{name}.py").assert_passed()
