"""Recall@1 of each attack, on faces or on whole people, and of the strongest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from veilwing.anonymizer.privacy.reidentification import Attack
from veilwing.scenarios.scoring.estimates import Estimate, grouped_rate


@dataclass(frozen=True)
class AttackScore:
    """The Recall@1 of one recogniser on one gallery, with its control on raw frames."""

    recogniser: str
    gallery: str
    pooled: bool
    recall_at_1: Estimate
    recall_at_1_raw: Estimate


def attack_scores(attacks: Iterable[Attack]) -> list[AttackScore]:
    """The score of each attack, with intervals over people."""
    return [
        AttackScore(
            each.recogniser,
            each.gallery,
            each.pooled,
            grouped_rate(each.hits, each.people),
            grouped_rate(each.raw_hits, each.raw_people),
        )
        for each in attacks
    ]


def recall_metrics(name: str, scores: Sequence[AttackScore]) -> dict[str, Estimate]:
    """The highest recall that any attacker reached, as `name`, and its control as `name` with `_raw`."""

    def highest(estimates: list[Estimate]) -> Estimate:
        return max(estimates, key=lambda estimate: estimate.value or 0, default=Estimate())

    return {
        name: highest([score.recall_at_1 for score in scores]),
        f"{name}_raw": highest([score.recall_at_1_raw for score in scores if not score.pooled]),
    }
