"""The pass criteria of a scenario, each a limit on one metric."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from veilwing.core.errors import InputError
from veilwing.scenarios.keyword_only import NamedNumbers
from veilwing.scenarios.scoring.estimates import Estimate

LEAST_RAW_RECALL = 0.7  # below it, an attack that names nobody shows nothing
_NOT_ESTABLISHED = "not established: its 95% interval reaches past the limit"


def is_within(value: float | None, at_least: float | None, at_most: float | None) -> bool:
    """Whether a value was measured, and keeps to inclusive limits."""
    return value is not None and (at_least is None or value >= at_least) and (at_most is None or value <= at_most)


@dataclass(frozen=True)
class Verdict:
    """The result of checking one criterion. `note` says why its metric was unmeasured or inconclusive."""

    name: str
    metric: str
    expected: str
    actual: float | None
    passed: bool
    note: str = ""
    established: bool = False  # whether the whole 95% interval keeps to the limits
    at_least: float | None = None
    at_most: float | None = None

    @property
    def is_only_unestablished(self) -> bool:
        """Whether it failed only because it was judged on its interval."""
        return self.note == _NOT_ESTABLISHED

    @property
    def evidence(self) -> str:
        """How sure a pass is, in words."""
        return "established at 95%" if self.established else "met on this run only" if self.passed else ""


@dataclass(frozen=True, kw_only=True)
class Criterion(NamedNumbers):
    """The base class of criteria: inclusive lower and upper limits on the metric that `metric` names."""

    at_most: float | None = None
    at_least: float | None = None
    confidence: float | None = None  # 0.95 judges on the interval's bounds, and not on the value

    metric: ClassVar[str]
    is_share: ClassVar[bool] = True  # unless its name ends in a unit
    has_interval: ClassVar[bool] = True  # false for a figure of which one run gives a single value
    needs_slam: ClassVar[bool] = False
    if_unmeasured: ClassVar[str] = "no frame was scored"

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.at_least, self.at_most) if limit is not None]
        if not limits or not all(isinstance(limit, (int, float)) for limit in limits):
            raise InputError(f"{type(self).__name__} needs a number for at_most or at_least.")
        if limits != sorted(limits):
            raise InputError(f"{type(self).__name__} has an at_least above its at_most.")
        if self.confidence not in (None, 0.95):
            raise InputError(f"{type(self).__name__}'s confidence can only be 0.95, the level of its interval.")
        if self.confidence and not self.has_interval:
            raise InputError(f"{type(self).__name__} has one value a run, and no interval. `veilwing sweep` pools it.")
        is_share = self.is_share and not self.metric.endswith(("_m", "_s", "_ms"))
        if is_share and not all(0 <= limit <= 1 for limit in limits):
            raise InputError(f"{type(self).__name__} is a share from 0 to 1: write 10% as 0.1.")

    def judge(self, metrics: Mapping[str, Estimate], slam_failure: str | None = None, why_not: str = "") -> Verdict:
        """Checks the metric against the limits. An unmeasured or inconclusive metric fails.

        `why_not` is the reason why it could not be measured, if that is known.
        """
        limits = ((">=", self.at_least), ("<=", self.at_most))
        expected = " and ".join(f"{sign} {limit:g}" for sign, limit in limits if limit is not None)
        estimate, bounds = metrics[self.metric], (self.at_least, self.at_most)
        value = estimate.value
        if self.needs_slam and slam_failure:
            note = f"not measured to the end: SLAM {slam_failure}"
        else:
            note = f"not measured: {why_not or self.if_unmeasured}" if value is None else self._doubt(metrics)
        is_met = is_within(value, *bounds) and not note
        has_interval = self.has_interval and estimate.n > 1
        established = is_met and has_interval and all(is_within(end, *bounds) for end in (estimate.low, estimate.high))
        if self.confidence and is_met and not established:
            is_met, note = False, _NOT_ESTABLISHED
        return Verdict(type(self).__name__, self.metric, expected, value, is_met, note, established, *bounds)

    def _doubt(self, metrics: Mapping[str, Estimate]) -> str:
        return ""


class _OnProbes(Criterion):
    if_unmeasured = "no face was large enough to be a probe"


def _inconclusive(raw_recall: Estimate, what: str) -> str:
    raw = raw_recall.value or 0
    return f"inconclusive: only {raw:.0%} of the raw {what} were recognised" if raw < LEAST_RAW_RECALL else ""


class Recall1(_OnProbes):
    """A limit on the share of anonymized probe faces that the strongest attack identifies at rank 1.

    It fails as inconclusive if under 70% of the raw faces are recognised.
    """

    metric = "recall_at_1"

    def _doubt(self, metrics: Mapping[str, Estimate]) -> str:
        return _inconclusive(metrics[RawRecall1.metric], "faces")


class RawRecall1(_OnProbes):
    """A limit on Recall@1 for the raw faces, the control which shows that the attack works."""

    metric = "recall_at_1_raw"


class FaceRate(_OnProbes):
    """A limit on the share of faces that a detector still finds after anonymization."""

    metric = "face_rate"


class ExposedFaces(Criterion):
    """A limit on the share of visible faces that the anonymizer left exposed, counted in every image."""

    metric = "exposed_face_rate"
    if_unmeasured = "no face was large enough to be scored"


class _OnBodyProbes(Criterion):
    if_unmeasured = "nobody was seen large and whole enough to be a probe"


class BodyRecall1(_OnBodyProbes):
    """A limit on the share of anonymized whole-person probes that the strongest attack identifies at rank 1.

    It fails as inconclusive if under 70% of the raw people are recognised.
    """

    metric = "body_recall_at_1"

    def _doubt(self, metrics: Mapping[str, Estimate]) -> str:
        return _inconclusive(metrics[RawBodyRecall1.metric], "people")


class RawBodyRecall1(_OnBodyProbes):
    """A limit on Recall@1 for the raw people, the control which shows that the attack works."""

    metric = "body_recall_at_1_raw"


class ExposedPeople(Criterion):
    """A limit on the share of people in view of whom over a tenth still carries raw detail, counted in every image."""

    metric = "exposed_person_rate"
    if_unmeasured = "nobody was seen large enough to be scored"


class KeypointRetention(Criterion):
    """A limit on the share of the raw frames' ORB keypoints that survive anonymization."""

    metric = "keypoint_retention"
    if_unmeasured = "no keypoints were found"


class TrajectoryError(Criterion):
    """A limit on SLAM's absolute trajectory error (ATE) on the anonymized frames, in metres."""

    metric = "ate_m"
    needs_slam = True
    if_unmeasured = "SLAM never tracked"


class RelativePoseError(Criterion):
    """A limit on SLAM's drift over one second, in metres."""

    metric = "rpe_m"
    needs_slam = True
    if_unmeasured = "SLAM never tracked for a second"


class _OnTiming(Criterion):
    if_unmeasured = "it needs --computer or a HIL session"


class Latency(_OnTiming):
    """A limit on the median time from a frame's arrival to its anonymized images and pose, in milliseconds."""

    metric = "latency_ms"
    has_interval = False


class SkippedFrames(_OnTiming):
    """A limit on the share of frames that the onboard pipeline was too busy for."""

    metric = "skipped_frame_rate"


class TrackedRate(Criterion):
    """A limit on the share of anonymized frames for which SLAM gave a pose."""

    metric = "tracked_rate"
    needs_slam = True


class FlightError(Criterion):
    """A limit on the vehicle's true distance from the planned path, in metres."""

    metric = "flight_error_m"
    if_unmeasured = "it never lifted off"


class FailsafeLanding(Criterion):
    """A limit on the time from a `LinkLoss` to touchdown, in seconds.

    A scenario with this criterion does not fail for leaving its plan.
    """

    metric = "loss_to_landing_s"
    has_interval = False
    if_unmeasured = "no LinkLoss cut the flight short"


class FlightCompleted(Criterion):
    """A limit on the share of the plan that was flown. It is added automatically if a flight is cut short."""

    metric = "flight_completed"


class Collisions(Criterion):
    """A limit on the number of collisions. It is added automatically if one ends the flight."""

    metric = "collisions"
