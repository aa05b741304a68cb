"""The distance of the true position from the planned path, in flights without rendering.

python -m benchmarks.flight_errors SCENARIO builtin|px4 SEEDS [KEY=VALUE...]

SEEDS is how many, from 0 up. `px4` starts the build that VEILWING_PX4 names.
"""

from __future__ import annotations

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from scipy.spatial import KDTree

from veilwing.core.frames import RawFrame
from veilwing.hil.flight.plan import FlightPlan
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.rigs.factory import RigOptions, open_rig
from veilwing.scenarios.rigs.rig import GroundTruth
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.runner.simulated_flight import SimulatedFlight


def _without_images(rig: TwinRig) -> tuple[RawFrame, GroundTruth]:
    return RawFrame(rig.time_us, ()), GroundTruth(rig.pose, rig.pose, [], rig.people, [])


def main(name: str, autopilot: str, seeds: str, *settings: str) -> None:
    scenario, options = load_scenario(name).with_settings(settings), RigOptions(autopilot=autopilot)
    planned = KDTree(FlightPlan(scenario.flight).points())
    for seed in range(int(seeds)):
        with (
            TemporaryDirectory() as logs,
            open_rig(scenario, seed, None, options, Path(logs)) as rig,
            patch.object(TwinRig, "capture", _without_images),
        ):
            samples = SimulatedFlight(scenario, rig, seed).samples()
            errors = planned.query([each.truth.body.position for each in samples if each.flying])[0]
        print(f"seed {seed}: {np.sqrt(np.mean(errors**2)):.2f} m RMS, {errors.max():.2f} m at most", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
