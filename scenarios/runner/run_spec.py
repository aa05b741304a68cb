"""The specification of a run, which a recording stores so that it can be scored again."""

from __future__ import annotations

from dataclasses import dataclass, replace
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
from veilwing.sim.vehicle.airframe import Airframe

_BY_POLICY = {"flight_error_m": "a policy flew, so there is no planned path"}
_BY_PROGRAM = {"flight_error_m": "an outside program flew, and not the plan"}
_BY_STATION = dict.fromkeys(("flight_error_m", "flight_completed"), "the station flew, and not the plan")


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
        spec = RunSpec._planned(scenario, seed, rig.camera, rig.gallery_size, rig.description)
        unmeasured = {**rig.unmeasured, **(_BY_STATION if station_flies else spec.unmeasured)}
        return replace(spec, coarser=dict(rig.coarser), unmeasured=unmeasured, calibration=rig.rectifier.calibration)

    @staticmethod
    def served(scenario: Scenario, seed: int, camera: StereoCamera, gallery_size: int, rig: dict[str, str]) -> RunSpec:
        """Builds the specification of a flight in the twin that an outside program flies."""
        return replace(RunSpec._planned(scenario, seed, camera, gallery_size, rig), unmeasured=_BY_PROGRAM)

    @staticmethod
    def _planned(
        scenario: Scenario, seed: int, camera: StereoCamera, gallery_size: int, rig: dict[str, str]
    ) -> RunSpec:
        plan = FlightPlan(scenario.flight)
        return RunSpec(
            scenario.name,
            seed,
            camera,
            float(scenario.camera_hz),
            bool(scenario.gps),
            gallery_size,
            [
                Limit(type(each).__name__, each.at_least, each.at_most, each.confidence, each.metric)
                for each in scenario.expect
            ],
            plan.points(),
            _described(scenario, camera, rig),
            {},
            _BY_POLICY if plan.has_policy else {},
            scenario.frame_calibration,
        )

    @property
    def expect(self) -> list[criteria.Criterion]:
        """The scenario's criteria, rebuilt from `limits`."""
        return [limit.criterion() for limit in self.limits]


def describe_vehicle(airframe: Airframe) -> str:
    """The vehicle, for the report."""
    return f"{airframe.name}, {airframe.mass_kg:g} kg on {len(airframe.rotors)} rotors"


def _described(scenario: Scenario, stereo: StereoCamera, rig: dict[str, str]) -> dict[str, str]:
    faces = Path(scenario.portraits).name if scenario.portraits else "the baked cast"
    gps = "RTK GPS" if scenario.navigation is RTK_GPS else "GPS"
    camera = scenario.camera
    if scenario.calibration:
        camera = f"{stereo.width}x{stereo.height} from {Path(scenario.calibration).name}"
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
        "vehicle": describe_vehicle(scenario.airframe),
        "sensors": scenario.sensors,
        **rig,
        "position": gps if scenario.gps else "SLAM on the anonymized frames alone",
    }
