"""The names that `from veilwing import ...` gives."""

from hil.flight import GoTo, Hover, Land, Orbit, Takeoff
from scenarios import worlds
from scenarios.criteria import (
    ExposedFaces,
    FaceRate,
    FlightError,
    KeypointRetention,
    RawRecall1,
    Recall1,
    TrackedRate,
    TrajectoryError,
)
from scenarios.loading import load_scenario
from scenarios.result import Result
from scenarios.runner import RunOptions, run
from scenarios.scenario import Scenario
from sim.people.walking import crowd, walker
from veilwing_core.errors import InputError, RigError

__all__ = [
    "ExposedFaces",
    "FaceRate",
    "FlightError",
    "GoTo",
    "Hover",
    "InputError",
    "KeypointRetention",
    "Land",
    "Orbit",
    "RawRecall1",
    "Recall1",
    "Result",
    "RigError",
    "RunOptions",
    "Scenario",
    "Takeoff",
    "TrackedRate",
    "TrajectoryError",
    "crowd",
    "load_scenario",
    "run",
    "walker",
    "worlds",
]
