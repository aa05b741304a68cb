"""The outcome of a run. `report.json` is this, field for field."""

from __future__ import annotations

from dataclasses import dataclass, field

from veilwing.scenarios.criteria import Verdict
from veilwing.scenarios.evidence.events import Event, events_against
from veilwing.scenarios.scoring.estimates import Estimate
from veilwing.scenarios.scoring.protection import protection
from veilwing.scenarios.scoring.recall import AttackScore

FORMAT = 1
NO_COMPUTER = "computing time was not simulated"  # as `rig["computer"]`


@dataclass(frozen=True)
class Result:
    """The verdict and metrics of one run, with a description of the setup that produced them."""

    format: int
    scenario: str
    seed: int
    passed: bool
    rig: dict[str, str]  # what really ran
    metrics: dict[str, Estimate]
    criteria: list[Verdict]
    attacks: list[AttackScore]
    problems: list[str]  # a flight cut short, dropped frames, and SLAM that crashed, hung or lost loop closing
    stage_ms: dict[str, float]  # median wall time for one stereo frame
    caveats: dict[str, str] = field(default_factory=dict)  # for each metric that is coarser or not measured on this rig
    body_attacks: list[AttackScore] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)  # in order of time

    @property
    def protection(self) -> list[str]:
        """A sentence each on whether the face, the head and the body were protected."""
        return [f"{region} {finding}" for region, finding in protection(self.metrics, self.criteria).items()]

    @property
    def computing_time(self) -> str:
        """A sentence on whether the run allowed for the time that the onboard pipeline takes."""
        computer = self.rig.get("computer", NO_COMPUTER)
        if computer == NO_COMPUTER:
            return "Computing time was not simulated: every frame was anonymized in full. See --computer."
        return f"Computing time: {computer.split(' (profile')[0]}."

    @property
    def first_failures(self) -> list[str]:
        """For each failed criterion, a sentence on the first event that counts against it, if there is one."""
        found = {metric: events_against(metric, self.events) for metric in self.failed_metrics}
        return [
            f"{metric}: {f'the first of {len(each)} events' if each[1:] else 'its only event'} is {each[0]}."
            for metric, each in found.items()
            if each
        ]

    @property
    def failed_metrics(self) -> list[str]:
        """The metric name of each criterion that failed."""
        return [verdict.metric for verdict in self.criteria if not verdict.passed]
