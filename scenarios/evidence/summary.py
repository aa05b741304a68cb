"""A summary of one or more runs in plain words, for a reader who is no engineer. It holds no picture."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from veilwing.scenarios.evidence.pooling import pooled, pooled_criteria
from veilwing.scenarios.report.formatting import TITLES
from veilwing.scenarios.result import NO_COMPUTER, Result
from veilwing.scenarios.scoring.estimates import Estimate
from veilwing.scenarios.scoring.protection import protection

Summary = dict[str, str]  # a paragraph for each heading

_PRIVACY_CRITERIA = {
    "recall_at_1": "naming people by their face",
    "exposed_face_rate": "faces left visible",
    "body_recall_at_1": "naming people by their clothes and build",
    "exposed_person_rate": "bodies left visible",
}


def summary(results: Sequence[Result]) -> Summary:
    """Summarizes runs that differ only in their seed."""
    names = dict.fromkeys(name for result in results for name in result.metrics)
    metrics = results[0].metrics
    if len(results) > 1:
        metrics = {name: pooled(name, [each.metrics.get(name, Estimate()) for each in results]) for name in names}
    findings = protection(metrics, results[0].criteria)
    return {
        "What was flown": _flown(results),
        "Who was seen": _seen(results),
        "What was tried": _attacks(results),
        "What came of it": " ".join(f"{region} {finding}" for region, finding in findings.items()),
        "The requirements": _requirements(results),
        "What was not tested": _not_tested(results),
    }


def _flown(results: Sequence[Result]) -> str:
    rig, flights = results[0].rig, "once" if len(results) == 1 else f"{len(results)} times, with different seeds"
    how = "simulated drone, steered by a separate autopilot and computer," if "companion" in rig else "simulated drone"
    return (
        f'A {how} flew the scenario "{results[0].scenario}" {flights}, in the world "{rig["world"]}". '
        f"It filmed for {sum(_values(results, 'filmed_s')):.0f} seconds in all. "
        f'On board, the method "{rig["anonymizer"].split(" (")[0]}" was applied to each picture before it was used.'
    )


def _seen(results: Sequence[Result]) -> str:
    seen, nearest = round(sum(_values(results, "people_seen"))), min(_values(results, "nearest_person_m"), default=None)
    if not seen or nearest is None:
        return "Nobody came into view, so this says nothing about privacy."
    who = "computer-generated" if results[0].rig["cast"].endswith("the baked cast") else "simulated"
    people = f"1 {who} person" if seen == 1 else f"{seen} {who} people"
    return f"{people} came into view. The nearest was {nearest:.1f} m from the drone, measured over the ground."


def _attacks(results: Sequence[Result]) -> str:
    on_faces = {attack.recogniser for result in results for attack in result.attacks}
    on_bodies = {attack.recogniser for result in results for attack in result.body_attacks}
    tried = [
        f"{kind} ({', '.join(sorted(recognisers))})"
        for kind, recognisers in (("by the face", on_faces), ("by the whole person", on_bodies))
        if recognisers
    ]
    if not tried:
        return "Nobody was seen large enough for an attempt to name them."
    return (
        f"An attacker with pictures of {results[0].metrics['chance'].n} people, and with a copy of the method, tried "
        f"to name those in the changed pictures: {', and '.join(tried)}. "
        "The same was tried on the unchanged, or raw, pictures, to show that the attack works."
    )


def _requirements(results: Sequence[Result]) -> str:
    if len(results) == 1:
        judged = [(each.metric, each.passed, each.established) for each in results[0].criteria]
    else:
        judged = [(each.metric, each.met, each.established) for each in pooled_criteria(results)]
    here = "this flight" if len(results) == 1 else "these flights together"
    groups = {
        "Not met": [metric for metric, met, _ in judged if not met],
        "Established, with 95% confidence": [metric for metric, _, established in judged if established],
        f"Met on {here}, but with too little data to be sure": [name for name, met, sure in judged if met and not sure],
    }
    return " ".join(f"{title}: {_titles(metrics)}." for title, metrics in groups.items() if metrics)


def _not_tested(results: Sequence[Result]) -> str:
    rig, judged = results[0].rig, {verdict.metric for verdict in results[0].criteria}
    sentences = ["The people, the camera and the flight were not real, and an attacker may have stronger tools."]
    if "companion" not in rig:
        has_timing = rig.get("computer", NO_COMPUTER) != NO_COMPUTER
        sentences.append(
            "The drone's computer was " + ("simulated." if has_timing else "taken to keep up with every picture.")
        )
    if unrequired := [words for metric, words in _PRIVACY_CRITERIA.items() if metric not in judged]:
        sentences.append(f"No requirement was set on {', or on '.join(unrequired)}.")
    sentences.append("Nothing was tested on number plates, writing, sound, or what a place and a time give away.")
    return " ".join(sentences)


def _values(results: Sequence[Result], metric: str) -> list[float]:
    return [value for result in results if (value := result.metrics.get(metric, Estimate()).value) is not None]


def _titles(metrics: Iterable[str]) -> str:
    titles = (TITLES.get(metric, metric) for metric in metrics)
    return "; ".join(title[0].lower() + title[1:] for title in titles)
