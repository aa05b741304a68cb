"""One trial of a hunt: it flies a scenario script without SLAM, and tests whether a recogniser identifies the face."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilwing.anonymizer.detection.detector import correct_exposure
from veilwing.anonymizer.privacy.attacks import nearest_neighbour_attack
from veilwing.anonymizer.privacy.recognisers import FacePicture
from veilwing.anonymizer.privacy.reidentification import Probe
from veilwing.core.threads import ordered_map
from veilwing.hil.perception.drivers import SynchronousPipeline
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.runner.evaluator import RunEvaluator
from veilwing.scenarios.runner.simulated_flight import SimulatedFlight
from veilwing.scenarios.scoring.privacy import SEARCHED_PX, PrivacyScorer
from veilwing.scenarios.scoring.visibility import PROBE_PX
from veilwing.sim.people.portrait import Portrait

_OTHER_IDENTITIES = 12


@dataclass(frozen=True)
class Outcome:
    """The result of one trial: how often the face was seen and exposed, and whether it was identified."""

    sightings: int
    exposed: int
    named: bool  # identified while exposed, or under most of its surrogate identities
    named_when_raw: bool
    doubt: float  # 1 minus the detector's lowest score over the probes

    @property
    def verdict(self) -> str:
        """The worst that happened: "named" (identified), "exposed", "held" (concealed throughout) or "unseen"."""
        return "named" if self.named else "exposed" if self.exposed else "held" if self.sightings else "unseen"

    @property
    def danger(self) -> float:
        """The score that the search maximizes. Without a leak, it favours identifiable, barely detected faces."""
        return self.named + self.exposed / max(self.sightings, 1) / 2 + self.named_when_raw * self.doubt / 4


class Trials:
    """Flies and scores the trials of a hunt, against a gallery that is embedded once."""

    def __init__(
        self, evaluator: RunEvaluator, portraits: Sequence[Portrait] | None, gallery: Sequence[FacePicture]
    ) -> None:
        self._anonymizer, self._attacker, self._portraits = evaluator.anonymizer, evaluator.attacker, portraits
        rows = ordered_map(lambda face: self._attacker.embed(face.image, face.points), gallery)
        self._galleries = [np.array(each) for each in zip(*rows)]  # for each recogniser

    def fly(self, script: Path) -> tuple[Outcome, Probe | None]:
        """Flies a script with seed 0, as `veilwing run` does. Returns the outcome and the most revealing probe."""
        scenario = load_scenario(script)
        scorer = PrivacyScorer(self._attacker.aligner, np.random.default_rng(0), SEARCHED_PX, probes=sys.maxsize)
        with closing(TwinRig(scenario, 0, self._portraits)) as rig:
            anonymize = SynchronousPipeline(self._anonymizer, 0, rig.camera.baseline_m)
            for sample in SimulatedFlight(scenario, rig, 0).samples():
                raw = rig.rectifier(sample.raw)
                scorer.add(raw, anonymize(raw), sample.truth)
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
