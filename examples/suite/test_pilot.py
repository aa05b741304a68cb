import pytest


def test_our_pilot_keeps_its_distance(fly):
    fly("escort.py").assert_passed()


@pytest.mark.veilwing_px4
def test_it_does_so_on_px4(fly):
    fly("escort.py").assert_passed()


@pytest.mark.veilwing_hardware
def test_it_does_so_on_the_companion(fly):
    fly("escort.py").assert_passed()
