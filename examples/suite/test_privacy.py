import pytest


def test_the_default_anonymizer_meets_our_criteria(fly):
    fly("doorway.py").assert_passed()


def test_frosted_glass_leaves_slam_nothing(fly):
    result = fly("doorway.py", anonymizer="frosted:Frosted")
    assert result.metrics["keypoint_retention"].value < 0.1


@pytest.mark.veilwing_px4
def test_on_px4(fly):
    assert fly("doorway.py").metrics["flight_error_m"].value < 0.5


def test_our_detector_and_our_slam(fly):
    result = fly("doorway.py", detector="hog:detect", slam="odometry:Odometry")
    assert result.metrics["ate_m"].value < 0.1


@pytest.mark.veilwing_airsim
def test_in_airsim(fly):
    fly("doorway.py").assert_passed()


@pytest.mark.veilwing_hardware
def test_on_the_bench(fly):
    assert fly("doorway.py").metrics["latency_p95_ms"].value < 300
