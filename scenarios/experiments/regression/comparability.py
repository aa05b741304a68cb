"""Whether two runs used the same models, by what their reports record.

The attacker's models are the measuring instrument: figures from different ones cannot be compared. The anonymizer's
detector is part of what is measured: runs with different ones can be compared, and the difference is stated.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from veilwing.scenarios.result import Result

# Earlier reports give the hash of the file that was built from the wheel, and not the wheel's version.
_RENAMED = {"YuNet built into yuface (sha256 4fe22750b3c6)": "YuNet built into yuface 2023.5.1"}


@dataclass(frozen=True)
class ModelDifference:
    """A component for which the baseline and the run used different models."""

    part: str
    baseline: str
    run: str
    metrics: tuple[str, ...] = ()  # the metrics that it makes incomparable

    def __str__(self) -> str:
        return f"the {self.part} differ. The baseline has {self.baseline}, and the run has {self.run}"


def attacker_differences(baseline: Result, run: Result) -> list[ModelDifference]:
    """Returns differences in the recognisers, and in the detector that aligns their input and judges `face_rate`."""
    before, after = (each.rig.get("person recognizers") for each in (baseline, run))
    differences = (
        _difference("person recognisers", before, after, "body_recall_at_1"),
        _difference("recognisers", baseline.rig.get("recognizers"), run.rig.get("recognizers"), "recall_at_1"),
        _difference("attacker's detectors", _aligner(baseline), _aligner(run), "recall_at_1", "face_rate"),
    )
    return [each for each in differences if each]


def detector_difference(baseline: Result, run: Result) -> ModelDifference | None:
    """Returns the difference in the anonymizer's own detector, if there is one."""
    return _difference("anonymizer's detectors", baseline.rig.get("detector"), run.rig.get("detector"))


def _difference(part: str, baseline: str | None, run: str | None, *metrics: str) -> ModelDifference | None:
    if baseline is None or run is None or _identity(baseline) == _identity(run):
        return None
    return ModelDifference(part, baseline, run, metrics)


def _identity(models: str) -> set[str]:
    """Returns a set that identifies the listed models by hash, so that neither file names nor order matter."""
    listed = re.split(r"(?<=\)), ", _RENAMED.get(models, models))
    return {match[1] if (match := re.search(r"\(sha256 (\w+)\)$", each)) else each for each in listed}


def _aligner(result: Result) -> str | None:
    """Returns the attacker's detector. Reports without one used the anonymizer's YuNet, except in HIL runs."""
    if "aligner" in result.rig:
        return result.rig["aligner"]
    detector, is_hil = result.rig.get("detector", ""), "slam on raw frames" in result.rig
    return detector if detector.startswith("YuNet") and not is_hil else None
