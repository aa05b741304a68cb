"""A sentence each on whether a run protected the face, the head and the body, whatever its criteria were."""

from __future__ import annotations

from collections.abc import Mapping

from veilwing.scenarios.criteria import LEAST_RAW_RECALL
from veilwing.scenarios.scoring.estimates import Estimate
from veilwing.scenarios.scoring.visibility import SIGHTING_PX

_MOST_RECALL, _MOST_EXPOSED = 0.1, 0.01  # the limits of the built-in scenarios
# Each region's metrics: its exposure, and the recall of the attack on it, if there is one.
_REGIONS = {
    "Face": ("exposed_face_rate", "recall_at_1"),
    "Head": ("exposed_head_rate", None),
    "Body": ("exposed_person_rate", "body_recall_at_1"),
}


def protection(metrics: Mapping[str, Estimate]) -> dict[str, str]:
    """The finding for each region, by the region's name."""

    def value(name: str) -> float | None:
        return metrics.get(name, Estimate()).value

    findings = {
        region: _finding(value(exposure), *((value(recall), value(f"{recall}_raw")) if recall else (None, None)))
        for region, (exposure, recall) in _REGIONS.items()
    }
    if value("exposed_face_rate") is None and value("exposed_person_rate") is not None:
        findings["Face"] = (
            f"too small to name by face, or turned away: people were seen, and no face of {SIGHTING_PX} px."
        )
    return findings


def _finding(exposed: float | None, recall: float | None, raw_recall: float | None) -> str:
    figures = [] if exposed is None else [f"{exposed:.1%} of sightings are exposed"]
    names_people = recall is not None and recall > _MOST_RECALL
    if recall is not None:  # the control matters only for an attack that fails
        figures.append(
            f"an attacker names {recall:.0%}" + ("" if names_people else f" ({raw_recall:.0%} on raw frames)")
        )
    if names_people:
        verdict = "still names people"
    elif exposed is None:
        verdict = "not tested" if recall is None else "only partly tested"
    elif exposed > _MOST_EXPOSED:
        verdict = "not protected"
    elif raw_recall is None:
        verdict = "concealed, and not attacked"
    else:
        verdict = "protected" if raw_recall >= LEAST_RAW_RECALL else "concealed, and hard to name even on raw frames"
    return f"{verdict}: {', and '.join(figures)}." if figures else f"{verdict}."
