"""Computes an anonymization method's privacy and utility scores from its trials."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilwing.anonymizer.privacy.attacks import nearest_neighbour_attack, pooled_attack, retrained_attack
from veilwing.anonymizer.privacy.realism import kernel_distance
from veilwing.scenarios.experiments.evaluation.trials import Subject, Trial
from veilwing.scenarios.scoring.estimates import Estimate, exact, grouped_rate, grouped_ratio

CLEAR, ANONYMIZED, RETRAINED = "clear gallery", "anonymized gallery", "retrained head"
POOLED, LABELS, SURROUNDINGS = "pooled over a track", "labels only", "surroundings only"
BODY_CLEAR, BODY_ANONYMIZED = f"whole person, {CLEAR}", f"whole person, {ANONYMIZED}"
SKIN_BANDS = {
    "dark skin": (-90, 10),
    "medium skin": (10, 41),
    "light skin": (41, 91),
}  # individual typology angle, degrees
VIEW_BANDS = {
    "frontal": (0, 22),
    "three-quarter": (22, 52),
    "profile": (52, 181),
}  # head rotation in degrees, as the landmark parser estimates it
_MIN_FACES_FOR_REALISM = 8

Hits = tuple[np.ndarray, np.ndarray]  # per probe: whether it was identified, and its true identity


@dataclass(frozen=True)
class AttackScore:
    """Rank-1 identification rate of one attack with one recogniser, on anonymized and on raw probes."""

    attacker: str
    recogniser: str
    recall_at_1: Estimate
    recall_at_1_raw: Estimate


@dataclass(frozen=True)
class Scores:
    """All the results of one anonymization method. `draws` is the number of random repetitions."""

    name: str
    description: str
    draws: int
    metrics: dict[str, Estimate]
    attacks: list[AttackScore]
    groups: dict[str, dict[str, Estimate]]  # the metrics again, by skin tone and by view


def score_method(
    name: str,
    description: str,
    subjects: Sequence[Subject],
    trials: Sequence[Trial],
    recognisers: Sequence[str],
    person_recognisers: Sequence[str],
) -> Scores:
    """Runs every attack with every recogniser on a method's `trials`, one per subject, and computes its metrics."""
    method, control = _Probes(subjects, trials), _Probes(subjects, [subject.raw for subject in subjects])
    hits = [method.attacked(number) for number in range(len(recognisers))]
    raw_hits = [control.attacked(number) for number in range(len(recognisers))]
    attacks = [
        AttackScore(attacker, recogniser, grouped_rate(*found[attacker]), grouped_rate(*raw[attacker]))
        for attacker in hits[0]
        for recogniser, found, raw in zip(recognisers, hits, raw_hits)
    ]
    angles = np.array([subject.skin_angle for subject in subjects])[method.people]
    head_angles = np.array([look.pose.turn_deg for look in method.raw])
    groups = {band: (low <= angles) & (angles < high) for band, (low, high) in SKIN_BANDS.items()}
    groups |= {band: (low <= head_angles) & (head_angles < high) for band, (low, high) in VIEW_BANDS.items()}
    metrics = method.metrics(hits, np.ones(len(head_angles), bool)) | {
        "recall_at_1_raw": _highest([each.recall_at_1_raw for each in attacks if each.attacker == CLEAR]),
        "recall_at_1_any_face_attack": _highest([a.recall_at_1 for a in attacks if a.attacker != SURROUNDINGS]),
        "chance": exact(1 / len(subjects), len(subjects)),
    }
    body_attacks = []
    for number, recogniser in enumerate(person_recognisers):
        found, raw = method.whole_people(number), control.whole_people(number)
        body_attacks += [
            AttackScore(attacker, recogniser, grouped_rate(*found[attacker]), grouped_rate(*raw[attacker]))
            for attacker in found
        ]
    metrics |= {
        "body_recall_at_1": _highest([each.recall_at_1 for each in body_attacks]),
        "body_recall_at_1_raw": _highest([each.recall_at_1_raw for each in body_attacks]),
        "exposed_person_rate": method.exposed_people(),
    }
    by_group = {band: method.metrics(hits, chosen) for band, chosen in groups.items() if chosen.any()}
    return Scores(name, description, len(trials[0].looks), metrics, attacks + body_attacks, by_group)


class _Probes:
    """All probes of all draws as one flat list, ordered by draw."""

    def __init__(self, subjects: Sequence[Subject], trials: Sequence[Trial]) -> None:
        self._subjects, self._trials = subjects, trials
        indices = [
            (draw, person, picture)
            for draw in range(len(trials[0].looks))
            for person, trial in enumerate(trials)
            for picture in range(1, len(trial.labels))
        ]
        self.draws, self.people, _ = np.array(indices).T
        self.looks = [trials[person].looks[draw][picture] for draw, person, picture in indices]
        self._bodies = [trials[person].bodies[draw][picture] for draw, person, picture in indices]
        self.raw = [subjects[person].raw.looks[0][picture] for _, person, picture in indices]

    def attacked(self, recogniser: int) -> dict[str, Hits]:
        people, first = self.people, self.people[self.draws == 0]
        probes = np.array([look.embeddings[recogniser] for look in self.looks])
        clear = np.array([subject.raw.looks[0][0].embeddings[recogniser] for subject in self._subjects])
        drawn = np.array([[draw[0].embeddings[recogniser] for draw in t.looks] for t in self._trials]).swapaxes(0, 1)
        tracks = self.draws * len(clear) + people
        means, tracked = pooled_attack(probes, tracks), np.unique(tracks) % len(clear)

        def against(seen: np.ndarray, who: np.ndarray, galleries: np.ndarray) -> Hits:
            return np.mean([nearest_neighbour_attack(seen, gallery) == who for gallery in galleries], axis=0), who

        def by_side_channel(kind: str) -> Hits:
            """The attacker treats the clear gallery as the probes were treated, or also anonymizes it first."""
            method = [getattr(trial, kind) for trial in self._trials]
            seen = np.array([picture[recogniser] for pictures in method for picture in pictures[1:]])
            sets = [getattr(subject.raw, kind) for subject in self._subjects], method
            return _better(*(against(seen, first, np.array([[each[0][recogniser] for each in s]])) for s in sets))

        return {
            CLEAR: against(probes, people, clear[None]),
            ANONYMIZED: against(probes, people, drawn),
            RETRAINED: (retrained_attack(probes, people, drawn) == people, people),
            POOLED: _better(against(means, tracked, clear[None]), against(means, tracked, drawn)),
            LABELS: by_side_channel("labels"),
            SURROUNDINGS: by_side_channel("surroundings"),
        }

    def whole_people(self, recogniser: int) -> dict[str, Hits]:
        probes = np.array([look.embeddings[recogniser] for look in self._bodies])

        def against(trials: Sequence[Trial]) -> Hits:
            galleries = np.array([[draw[0].embeddings[recogniser] for draw in each.bodies] for each in trials])
            guesses = [(probes @ gallery.T).argmax(axis=1) for gallery in galleries.swapaxes(0, 1)]
            return np.mean(guesses == self.people, axis=0), self.people

        return {BODY_CLEAR: against([each.raw for each in self._subjects]), BODY_ANONYMIZED: against(self._trials)}

    def exposed_people(self) -> Estimate:
        known = [number for number, look in enumerate(self._bodies) if look.exposed is not None]
        return grouped_rate([bool(self._bodies[number].exposed) for number in known], self.people[known])

    def metrics(self, hits: Sequence[dict[str, Hits]], chosen: np.ndarray) -> dict[str, Estimate]:
        def rate(values: Sequence[bool] | np.ndarray, among: Sequence[bool] | bool = True) -> Estimate:
            return grouped_rate(np.asarray(values)[chosen & among], self.people[chosen & among])

        before, after = (np.array([look.emotion for look in looks]) for looks in (self.raw, self.looks))
        smiling, neutral, found = before == "happy", before == "neutral", np.array([look.found for look in self.looks])
        cosines = [raw.pose.gaze @ look.pose.gaze for raw, look in zip(self.raw, self.looks)]
        once = chosen[self.draws == 0]
        pose_errors = np.degrees(np.arccos(np.clip(cosines, -1, 1)))[chosen & found]
        return {
            "recall_at_1": _highest([rate(each[gallery][0]) for each in hits for gallery in (CLEAR, ANONYMIZED)]),
            "recall_at_1_surroundings": _highest(
                [grouped_rate(*(x[once] for x in each[SURROUNDINGS])) for each in hits]
            ),
            "face_rate": rate(found),
            "smile_kept": rate(found & (after == "happy"), smiling),
            "neutral_kept": rate(found & (after == "neutral"), neutral),
            "emotion_kept": rate(found & (after == before)),
            "pose_error_deg": grouped_ratio(pose_errors, np.ones_like(pose_errors), self.people[chosen & found]),
            "realism_distance": self._realism(chosen & [look.realism is not None for look in self.looks]),
            "flicker": self._flicker(np.unique(self.people[chosen])),
        }

    def _realism(self, chosen: np.ndarray) -> Estimate:
        if chosen.sum() < _MIN_FACES_FOR_REALISM:
            return Estimate()
        real, synthetic = (
            np.array([looks[i].realism for i in np.flatnonzero(chosen)]) for looks in (self.raw, self.looks)
        )
        return exact(kernel_distance(real, synthetic), len(real))

    def _flicker(self, people: np.ndarray) -> Estimate:
        rows = [self._trials[person].flicker for person in people]
        raw, anonymized = np.vstack(rows).T
        return flicker_ratio(raw, anonymized, np.repeat(people, [len(each) for each in rows]))


def flicker_ratio(raw: np.ndarray, anonymized: np.ndarray, groups: np.ndarray) -> Estimate:
    """Returns the ratio of anonymized to raw flicker, with an interval that treats each group as one cluster."""
    ratio = grouped_ratio(anonymized, raw, groups)
    return Estimate(ratio.value, ratio.low, ratio.high, len(raw))


def _highest(estimates: Sequence[Estimate]) -> Estimate:
    return max(estimates, key=lambda estimate: estimate.value or 0)


def _better(*attacks: Hits) -> Hits:
    return max(attacks, key=lambda hits: hits[0].mean())
