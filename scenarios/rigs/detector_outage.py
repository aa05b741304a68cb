"""Injecting a scenario's `DetectorOutage` into the anonymizer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilwing.anonymizer.detection.detector import Detection, Detector, Hints
from veilwing.anonymizer.detection.rolled_faces import Candidate
from veilwing.anonymizer.factory import LoadedAnonymizer
from veilwing.anonymizer.pipeline import Anonymized, AnonymizerStream, BuiltinAnonymizer
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.core.frames import RawFrame
from veilwing.scenarios.faults import DetectorOutage


class _FaultyDetector(Detector):
    outage: DetectorOutage | None = None

    def __call__(self, image: np.ndarray, hints: Hints | None = None) -> list[Detection]:
        if self.outage and not self.outage.silent:
            raise RuntimeError("a scheduled outage")
        return [] if self.outage else super().__call__(image, hints)

    def near(self, image: np.ndarray, expected: Sequence[Candidate]) -> list[Detection]:
        return [] if self.outage else super().near(image, expected)


class OutageInjector:
    """An anonymizer whose detector fails on the frames that are listed in `outages`."""

    def __init__(self, anonymizer: LoadedAnonymizer) -> None:
        self.outages: dict[int, DetectorOutage] = {}  # by the frame's time
        self._anonymizer = anonymizer

    def start(self, seed: int | None, baseline_m: float = 0.12, budget: TimeBudget | None = None) -> AnonymizerStream:
        """Starts one stream of frames. A plug-in's is left as it is, since its detector is out of reach."""
        if not isinstance(self._anonymizer, BuiltinAnonymizer):
            return self._anonymizer.start(seed, baseline_m, budget)
        detector = _FaultyDetector(self._anonymizer.detector.network)
        stream = replace(self._anonymizer, detector=detector).start(seed, baseline_m, budget)

        def anonymize(raw: RawFrame) -> Anonymized:
            detector.outage = self.outages.get(raw.time_us)
            return stream(raw)

        return anonymize

    def problems(self) -> list[str]:
        """Says so if an outage could not be injected."""
        if self.outages and not isinstance(self._anonymizer, BuiltinAnonymizer):
            return ["The detector outage was left out, since this anonymizer has a detector of its own."]
        return []
