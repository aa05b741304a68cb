"""A sentence each on whether a run protected the face, the head and the body, also where it has no criterion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from veilwing.scenarios.criteria import LEAST_RAW_RECALL, Verdict
from veilwing.scenarios.scoring.estimates import Estimate
from veilwing.scenarios.scoring.visibility import SIGHTING_PX

_MOST_RECALL, _MOST_EXPOSED = 0.1, 0.01  # unless the scenario's own limit is stricter
# Each region's metrics: its exposure, and the recall of the attack on it, if there is one.
_REGIONS = {
    "Face": ("exposed_face_rate", "recall_at_1"),
    "Head": ("exposed_head_rate", ""),
    "Body": ("exposed_person_rate", "body_recall_at_1"),
}


def protection(metrics: Mapping[str, Estimate], criteria: Sequence[Verdict] = ()) -> dict[str, str]:
    """The finding for each region, by the region's name."""

    def value(name: str) -> float | None:
        return metrics.get(name, Estimate()).value

    def limit(name: str, usual: float) -> float:
        return min([usual, *(each.at_most for each in criteria if each.metric == name and each.at_most is not None)])

    findings = {
        region: _finding(
            value(exposure),
            metrics.get(recall, Estimate()),
            value(f"{recall}_raw"),
            limit(exposure, _MOST_EXPOSED),
            limit(recall, _MOST_RECALL),
        )
        for region, (exposure, recall) in _REGIONS.items()
    }
    if value("exposed_face_rate") is None and value("exposed_person_rate") is not None:
        findings["Face"] = (
            f"too small to name by face: people were seen, but each face was under {SIGHTING_PX} px or turned away."
        )
    return findings


def _finding(
    exposed: float | None, attack: Estimate, raw_recall: float | None, most_exposed: float, most_recall: float
) -> str:
    figures = [] if exposed is None else [f"{exposed:.1%} of sightings are exposed"]
    recall = attack.value
    names_people = recall is not None and recall > most_recall
    if recall is not None:  # the control matters only for an attack that fails
        figures.append(
            f"an attacker names {recall:.0%}" + ("" if names_people else f" ({raw_recall:.0%} on raw frames)")
        )
    if names_people and attack.low is not None and attack.low <= most_recall:
        figures[-1] += f" (95% interval: {attack.low:.0%} to {attack.high:.0%})"
    if names_people:
        verdict = "still names people"
    elif exposed is None:
        verdict = "not tested" if recall is None else "only partly tested"
    elif exposed > most_exposed:
        verdict = "not protected"
    elif raw_recall is None:
        verdict = "concealed, and not attacked"
    else:
        verdict = "protected" if raw_recall >= LEAST_RAW_RECALL else "concealed, and hard to name even on raw frames"
    return f"{verdict}: {', and '.join(figures)}." if figures else f"{verdict}."
