"""The names that `from veilwing import ...` gives."""

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.detection.plugin import DetectorPlugin
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.methods.factory import MethodOptions
from veilwing.anonymizer.plugins import AnonymizerPlugin
from veilwing.core.errors import InputError, RigError
from veilwing.core.frames import RawFrame
from veilwing.core.jobs import Engine
from veilwing.hil.control.commands import Velocity
from veilwing.hil.control.follow import Follow
from veilwing.hil.control.observation import Observation, TrackedPerson
from veilwing.hil.flight.plan import Control, GoTo, Hover, Land, Orbit, Takeoff, Turn
from veilwing.hil.mission.mission import mission
from veilwing.scenarios import worlds
from veilwing.scenarios.conformance import check_anonymizer, check_detector, check_slam
from veilwing.scenarios.criteria import (
    BodyRecall1,
    ExposedFaces,
    ExposedPeople,
    FaceRate,
    FailsafeLanding,
    FlightError,
    KeypointRetention,
    Latency,
    RawBodyRecall1,
    RawRecall1,
    Recall1,
    RelativePoseError,
    SkippedFrames,
    TrackedRate,
    TrajectoryError,
)
from veilwing.scenarios.evidence.frame_table import TruthLog
from veilwing.scenarios.experiments.evaluation.run import EvaluateOptions, evaluate
from veilwing.scenarios.experiments.hunt.run import hunt
from veilwing.scenarios.experiments.slam_study.run import SlamOptions, study_slam
from veilwing.scenarios.experiments.sweep.run import sweep
from veilwing.scenarios.faults import DetectorOutage, DroppedFrames, GpsLoss, LateFrames, LinkLoss, RotorFailure, Wind
from veilwing.scenarios.footage import AnonymizeOptions, anonymize
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.own_metric import Metric
from veilwing.scenarios.result import Result
from veilwing.scenarios.runner.options import RunOptions
from veilwing.scenarios.runner.run import replay, run
from veilwing.scenarios.runner.suite_run import SuiteRun
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.people.walking import crowd, group, walker
from veilwing.sim.world.props import Desk, Pillar
from veilwing.slam_eval.backends.plugin import SlamPlugin
from veilwing.slam_eval.backends.settings import SlamCamera

__all__ = [
    "AnonymizeOptions",
    "AnonymizerConfig",
    "AnonymizerPlugin",
    "BodyRecall1",
    "Control",
    "Desk",
    "DetectorOutage",
    "DetectorPlugin",
    "DroppedFrames",
    "Engine",
    "EvaluateOptions",
    "ExposedFaces",
    "ExposedPeople",
    "FaceRate",
    "FailsafeLanding",
    "FlightError",
    "Follow",
    "GoTo",
    "GpsLoss",
    "Hover",
    "InputError",
    "KeypointRetention",
    "Land",
    "LateFrames",
    "Latency",
    "LinkLoss",
    "MethodOptions",
    "Metric",
    "Observation",
    "Orbit",
    "Pillar",
    "RawBodyRecall1",
    "RawFrame",
    "RawRecall1",
    "Recall1",
    "RelativePoseError",
    "Result",
    "RigError",
    "RotorFailure",
    "RunOptions",
    "Scenario",
    "SkippedFrames",
    "SlamCamera",
    "SlamOptions",
    "SlamPlugin",
    "SuiteRun",
    "Takeoff",
    "TrackedPerson",
    "TrackedRate",
    "TrajectoryError",
    "TruthLog",
    "Turn",
    "Velocity",
    "Wind",
    "anonymize",
    "check_anonymizer",
    "check_detector",
    "check_slam",
    "crowd",
    "evaluate",
    "group",
    "hunt",
    "load_anonymizer",
    "load_scenario",
    "mission",
    "replay",
    "run",
    "study_slam",
    "sweep",
    "walker",
    "worlds",
]
