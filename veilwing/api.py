"""The names that `from veilwing import ...` gives."""

from anonymizer.methods import MethodOptions
from hil.flight import GoTo, Hover, Land, Orbit, Takeoff
from scenarios import worlds
from scenarios.anonymizing import AnonymizeOptions, anonymize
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
from scenarios.evaluation.run import EvaluateOptions, evaluate
from scenarios.loading import load_scenario
from scenarios.result import Result
from scenarios.runner import RunOptions, run
from scenarios.scenario import Scenario
from scenarios.slam_study import SlamOptions, study_slam
from sim.people.walking import crowd, walker
from veilwing_core.errors import InputError, RigError

__all__ = [
    "AnonymizeOptions",
    "EvaluateOptions",
    "ExposedFaces",
    "FaceRate",
    "FlightError",
    "GoTo",
    "Hover",
    "InputError",
    "KeypointRetention",
    "Land",
    "MethodOptions",
    "Orbit",
    "RawRecall1",
    "Recall1",
    "Result",
    "RigError",
    "RunOptions",
    "Scenario",
    "SlamOptions",
    "Takeoff",
    "TrackedRate",
    "TrajectoryError",
    "anonymize",
    "crowd",
    "evaluate",
    "load_scenario",
    "run",
    "study_slam",
    "walker",
    "worlds",
]
