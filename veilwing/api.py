"""The names that `from veilwing import ...` gives."""

from anonymizer.methods import MethodOptions
from hil.flight import GoTo, Hover, Land, Orbit, Takeoff, Turn
from scenarios import worlds
from scenarios.anonymizers import AnonymizerPlugin
from scenarios.anonymizing import AnonymizeOptions, anonymize
from scenarios.criteria import (
    ExposedFaces,
    FaceRate,
    FailsafeLanding,
    FlightError,
    KeypointRetention,
    RawRecall1,
    Recall1,
    TrackedRate,
    TrajectoryError,
)
from scenarios.evaluation.run import EvaluateOptions, evaluate
from scenarios.faults import DetectorOutage, DroppedFrames, GpsLoss, LateFrames, LinkLoss, Wind
from scenarios.hunting.run import hunt
from scenarios.jobs import Engine
from scenarios.loading import load_scenario
from scenarios.options import RunOptions
from scenarios.result import Result
from scenarios.runner import replay, run
from scenarios.scenario import Scenario
from scenarios.slam_study import SlamOptions, study_slam
from scenarios.suites import SuiteRun
from scenarios.sweeping.run import sweep
from sim.people.walking import crowd, walker
from sim.world.props import Desk, Pillar
from veilwing_core.errors import InputError, RigError
from veilwing_core.frames import RawFrame

__all__ = [
    "AnonymizeOptions",
    "AnonymizerPlugin",
    "Desk",
    "DetectorOutage",
    "DroppedFrames",
    "Engine",
    "EvaluateOptions",
    "ExposedFaces",
    "FaceRate",
    "FailsafeLanding",
    "FlightError",
    "GoTo",
    "GpsLoss",
    "Hover",
    "InputError",
    "KeypointRetention",
    "Land",
    "LateFrames",
    "LinkLoss",
    "MethodOptions",
    "Orbit",
    "Pillar",
    "RawFrame",
    "RawRecall1",
    "Recall1",
    "Result",
    "RigError",
    "RunOptions",
    "Scenario",
    "SlamOptions",
    "SuiteRun",
    "Takeoff",
    "TrackedRate",
    "TrajectoryError",
    "Turn",
    "Wind",
    "anonymize",
    "crowd",
    "evaluate",
    "hunt",
    "load_scenario",
    "replay",
    "run",
    "study_slam",
    "sweep",
    "walker",
    "worlds",
]
