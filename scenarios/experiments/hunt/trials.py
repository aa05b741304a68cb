"""One trial of a hunt: it flies a scenario script without SLAM, and tests whether a recogniser identifies the face."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from veilwing.anonymizer.imaging.cover import window
from veilwing.anonymizer.imaging.lighting import correct_exposure
from veilwing.anonymizer.pipeline import BuiltinAnonymizer
from veilwing.anonymizer.privacy.attacks import nearest_neighbour_attack
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed
from veilwing.anonymizer.privacy.recognisers import FacePicture
from veilwing.anonymizer.privacy.reidentification import Probe
from veilwing.core.threads import ordered_map
from veilwing.hil.perception.drivers import SynchronousPipeline
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.rigs.person_annotation import PersonAnnotation
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.runner.evaluator import RunEvaluator
from veilwing.scenarios.runner.simulated_flight import SimulatedFlight
from veilwing.scenarios.scoring.metrics.bodies import LEAST_PIXELS
from veilwing.scenarios.scoring.privacy import SEARCHED_PX, PrivacyScorer
from veilwing.scenarios.scoring.visibility import PROBE_PX
from veilwing.sim.people.portrait import Portrait

_OTHER_IDENTITIES = 12

Pictures = tuple[np.ndarray, np.ndarray]  # raw and anonymized


@dataclass(frozen=True)
class Outcome:
    """The result of one trial: how often the face was seen and exposed, and whether it was identified."""

    sightings: int
    exposed: int
    named: bool  # identified while exposed, or under most of its surrogate identities
    named_when_raw: bool
    doubt: float  # 1 minus the detector's lowest score over the probes
    person_sightings: int = 0  # counted only where the anonymizer replaces whole people
    person_exposed: int = 0

    @property
    def verdict(self) -> str:
        """The worst that happened: "named" (identified), "exposed", "held" (concealed throughout) or "unseen"."""
        if self.named:
            return "named"
        if self.exposed or self.person_exposed:
            return "exposed"
        return "held" if self.sightings or self.person_sightings else "unseen"

    @property
    def danger(self) -> float:
        """The score that the search maximizes. Without a leak, it favours identifiable, barely detected faces."""
        exposed = max(self.exposed / max(self.sightings, 1), self.person_exposed / max(self.person_sightings, 1))
        return self.named + exposed / 2 + self.named_when_raw * self.doubt / 4


class Trials:
    """Flies and scores the trials of a hunt, against a gallery that is embedded once."""

    def __init__(
        self, evaluator: RunEvaluator, portraits: Sequence[Portrait] | None, gallery: Sequence[FacePicture]
    ) -> None:
        self._anonymizer, self._attacker, self._portraits = evaluator.anonymizer, evaluator.attacker, portraits
        self.whole_people = isinstance(self._anonymizer, BuiltinAnonymizer) and self._anonymizer.replaces_people
        rows = ordered_map(lambda face: self._attacker.embed(face.image, face.points), gallery)
        self._galleries = [np.array(each) for each in zip(*rows)]  # for each recogniser

    def fly(self, script: Path) -> tuple[Outcome, Pictures | None]:
        """Flies a script with seed 0, as `veilwing run` does. Returns the outcome and the most revealing pictures."""
        scenario, people = load_scenario(script), list[Pictures | None]()
        scorer = PrivacyScorer(self._attacker.aligner, np.random.default_rng(0), SEARCHED_PX, probes=sys.maxsize)
        with closing(TwinRig(scenario, 0, self._portraits)) as rig:
            anonymize = SynchronousPipeline(self._anonymizer, 0, rig.camera.baseline_m)
            for sample in SimulatedFlight(scenario, rig, 0).samples():
                raw = rig.rectifier(sample.raw)
                scorer.add(raw, output := anonymize(raw), sample.truth)
                if self.whole_people:
                    people += _exposed_people(raw.images, output.frame.images, sample.bodies or [])
        outcome, probe = self._judge_faces(scorer)
        left = [each for each in people if each]
        outcome = replace(outcome, person_sightings=len(people), person_exposed=len(left))
        if left and not outcome.named:
            return outcome, left[0]
        return outcome, (probe.raw.image, probe.anonymized) if probe else None

    def _judge_faces(self, scorer: PrivacyScorer) -> tuple[Outcome, Probe | None]:
        probes = sorted(scorer.probes, key=lambda probe: (not probe.exposed, -probe.raw.image.size))
        sightings, exposed = len(scorer.exposures), sum(each.exposed for each in scorer.exposures)
        if not probes:  # no face, or one too small to be attacked
            return Outcome(sightings, exposed, False, False, 0), None
        shown, best = [probe for probe in probes if probe.exposed], probes[0]
        is_large = sum(each.width >= PROBE_PX for each in scorer.exposures) > len(scorer.exposures) / 2
        named_when_raw = self._names([best], [best.raw.image])
        if shown:
            named = self._names(shown, [probe.anonymized for probe in shown])
        else:
            named = is_large and named_when_raw and self._names_through_new_faces(best)
        surest = [max((face.found.score for face in probe.faces if face.found), default=0) for probe in probes]
        return Outcome(sightings, exposed, named, named_when_raw, 1 - min(surest)), best

    def _names(self, probes: Sequence[Probe], images: Sequence[np.ndarray]) -> bool:
        """Whether any recogniser identifies the person. Images are pooled, as separate guesses often hit by chance."""
        seen = zip(
            *(self._attacker.embed(correct_exposure(image), probe.raw.points) for probe, image in zip(probes, images))
        )
        guesses = (
            nearest_neighbour_attack(np.mean(each, axis=0)[None], known)[0]
            for each, known in zip(seen, self._galleries)
        )
        return probes[0].person in guesses

    def _names_through_new_faces(self, probe: Probe) -> bool:
        """Whether the person is identified under most surrogate identities, since a single hit can be chance."""
        if not self._names([probe], [probe.anonymized]):
            return False
        others = (self._attacker.reanonymize(probe, 1000 * draw) for draw in range(_OTHER_IDENTITIES))
        return sum(self._names([probe], [image]) for image in others) > _OTHER_IDENTITIES / 2


def _exposed_people(
    raw: Sequence[np.ndarray], output: Sequence[np.ndarray], bodies: Sequence[Sequence[PersonAnnotation]]
) -> list[Pictures | None]:
    """For each sighting of a person in a frame: their pictures if they are exposed, or else None."""
    sightings: list[Pictures | None] = []
    for before, after, people in zip(raw, output, bodies):
        for seen in (each for each in people if np.count_nonzero(each.mask) >= LEAST_PIXELS):
            centre, reach = np.reshape(seen.box, (2, 2)).mean(axis=0), 0.65 * max(seen.mask.shape)
            area = window(centre[None], before.shape, reach)[0]
            exposed = is_exposed(before[seen.window], after[seen.window], seen.mask)
            sightings.append((before[area].copy(), after[area].copy()) if exposed else None)
    return sightings
