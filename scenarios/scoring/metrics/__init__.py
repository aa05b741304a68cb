"""The metrics of a flight, one to a file. To add one, write a `FrameMetric` and list it in `flight_metrics`."""

from __future__ import annotations

from veilwing.scenarios.runner.run_spec import RunSpec
from veilwing.scenarios.scoring.metric import FrameMetric
from veilwing.scenarios.scoring.metrics.absolute_trajectory_error import AbsoluteTrajectoryErrorMetric
from veilwing.scenarios.scoring.metrics.flight_error import FlightErrorMetric
from veilwing.scenarios.scoring.metrics.relative_pose_error import RelativePoseErrorMetric
from veilwing.scenarios.scoring.metrics.static_retention import StaticRetentionMetric
from veilwing.scenarios.scoring.metrics.timing import TimingMetric
from veilwing.scenarios.scoring.metrics.tracked_rate import TrackedRateMetric


def flight_metrics(spec: RunSpec, has_timing: bool) -> list[FrameMetric]:
    """New metrics for one flight. `FlightLog` adds those on people and keypoints, whose details the report shows.

    `has_timing` is whether computing took time: in a HIL session, or on a simulated computer.
    """
    metrics: list[FrameMetric] = [
        AbsoluteTrajectoryErrorMetric(),
        RelativePoseErrorMetric(),
        TrackedRateMetric(),
        StaticRetentionMetric(),
        FlightErrorMetric(spec.planned),
    ]
    if has_timing:
        metrics.append(TimingMetric(spec.camera_hz))
    return metrics
