"""The specification of a run, which a recording stores so that it can be scored again."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veilwing.core.calibration import StereoCalibration
from veilwing.core.camera import StereoCamera
from veilwing.hil.flight.plan import FlightPlan
from veilwing.scenarios import criteria
from veilwing.scenarios.own_metric import Metric
from veilwing.scenarios.rigs.rig import Rig
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.sensors.error_models import RTK_GPS

_WITHOUT_PLAN = dict.fromkeys(("flight_error_m", "flight_completed"), "the station flew, and not the plan")


class Limit(NamedTuple):
    """A criterion in serializable form."""

    name: str  # of its class
    at_least: float | None
    at_most: float | None
    confidence: float | None = None
    metric: str = ""

    def criterion(self) -> criteria.Criterion:
        """Rebuilds the criterion. A user's `Metric` is without its function, whose value the flight's outcome holds."""
        kind = partial(Metric, self.metric, None) if self.name == Metric.__name__ else getattr(criteria, self.name)
        return kind(at_least=self.at_least, at_most=self.at_most, confidence=self.confidence)


@dataclass(frozen=True, eq=False)
class RunSpec:
    """Everything that scoring needs to know about a scenario and its rig, in serializable form."""

    scenario: str
    seed: int
    camera: StereoCamera
    camera_hz: float
    gps: bool
    gallery_size: int
    limits: list[Limit]
    planned: np.ndarray  # (n, 3): NED samples of the planned path, in m
    rig: dict[str, str]
    coarser: dict[str, str]
    unmeasured: dict[str, str]
    calibration: StereoCalibration | None = None  # of frames that are unrectified

    @staticmethod
    def of(scenario: Scenario, seed: int, rig: Rig, station_flies: bool) -> RunSpec:
        """Builds the specification. With `station_flies`, the metrics that depend on the plan are marked unmeasured."""
        return RunSpec(
            scenario.name,
            seed,
            rig.camera,
            float(scenario.camera_hz),
            bool(scenario.gps),
            rig.gallery_size,
            [
                Limit(type(each).__name__, each.at_least, each.at_most, each.confidence, each.metric)
                for each in scenario.expect
            ],
            FlightPlan(scenario.flight).points(),
            _described(scenario, rig),
            dict(rig.coarser),
            {**rig.unmeasured, **(_WITHOUT_PLAN if station_flies else {})},
            rig.rectifier.calibration,
        )

    @property
    def expect(self) -> list[criteria.Criterion]:
        """The scenario's criteria, rebuilt from `limits`."""
        return [limit.criterion() for limit in self.limits]


def _described(scenario: Scenario, rig: Rig) -> dict[str, str]:
    faces = Path(scenario.portraits).name if scenario.portraits else "the baked cast"
    airframe, gps = scenario.airframe, "RTK GPS" if scenario.navigation is RTK_GPS else "GPS"
    camera = scenario.camera
    if scenario.calibration:
        camera = f"{rig.camera.width}x{rig.camera.height} from {Path(scenario.calibration).name}"
    unusual = [
        f"{name} {getattr(scenario, name):g}"
        for name in ("camera_pitch", "exposure_ms", "readout_ms", "light", "noise")
        if getattr(scenario, name) != getattr(Scenario, name)
    ]
    return {
        "world": scenario.world.name.replace("_", " "),
        "camera": ", ".join([f"{camera} at {scenario.camera_hz:g} Hz", *unusual]),
        "cast": f"{len(scenario.cast)} {'person' if len(scenario.cast) == 1 else 'people'}, from {faces}",
        **({"faults": ", ".join(map(str, scenario.faults))} if scenario.faults else {}),
        "vehicle": f"{airframe.name}, {airframe.mass_kg:g} kg on {len(airframe.rotors)} rotors",
        "sensors": scenario.sensors,
        **rig.description,
        "position": gps if scenario.gps else "SLAM on the anonymized frames alone",
    }
