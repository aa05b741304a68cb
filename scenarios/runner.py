"""One run: set the parts up, fly, attack, judge and write the report."""

from __future__ import annotations

import platform
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np
from rich.progress import Progress

from anonymizer.detection import detector_named
from anonymizer.hub import models_folder
from anonymizer.methods import MethodOptions, method_named
from anonymizer.pipeline import Anonymizer
from anonymizer.privacy.recognisers import recognisers_at_hand
from anonymizer.privacy.reidentification import Attacker
from hil.flight import FlightPlan
from hil.onboard import Onboard
from scenarios.flying import Flight
from scenarios.portraits import portraits_in
from scenarios.report.data import write_data
from scenarios.report.film import filming
from scenarios.report.folder import report_folder
from scenarios.report.page import write_page
from scenarios.result import FORMAT, Result
from scenarios.rig import Rig
from scenarios.scenario import Scenario
from scenarios.scoring.privacy import attack_scores, recall_metrics
from scenarios.twin_rig import TwinRig
from slam_eval.orbslam3 import start_orbslam3
from slam_eval.vocabulary import vocabulary_file
from veilwing_core.errors import InputError
from veilwing_core.threads import one_thread_a_stage


@dataclass(frozen=True)
class RunOptions:
    seed: int = 0
    anonymizer: str = "semantic"
    save_frames: bool = False
    models: Path | None = None
    weights: Path | None = None
    recognizers: Sequence[Path] = ()
    vocabulary: Path | None = None
    detector: str = "yunet"
    region: str = "face"
    geometry: str = "borrowed"
    proxies: Path | None = None


def run(
    scenario: Scenario, out: Path | str, options: RunOptions | None = None, progress: Progress | None = None
) -> Result:
    """Flies `scenario` and writes its report into `out`. A failed criterion is a result, not an error."""
    options, progress = options or RunOptions(), progress or Progress(disable=True)
    if options.seed < 0:
        raise InputError(f"A seed is 0 or more, not {options.seed}.")
    task = progress.add_task("Setting up", total=None)

    def stage(name: str) -> Callable[[float], None]:
        return lambda share: progress.update(task, description=name, total=1, completed=min(share, 0.99))

    with one_thread_a_stage():
        models = models_folder(options.models)
        chosen = MethodOptions(options.weights, options.region, options.geometry, options.proxies)
        method, detector = method_named(options.anonymizer, chosen), detector_named(options.detector, models)
        recognisers = recognisers_at_hand(models, list(map(Path, options.recognizers)))
        attacker = Attacker(recognisers, detector_named("yunet", models), detector, method)
        portraits = None if scenario.portraits is None else portraits_in(Path(scenario.portraits), attacker.aligner)
        sampling, attacking = np.random.default_rng([options.seed, 1]).spawn(2)
        with closing(TwinRig(scenario, options.seed, portraits)) as rig, report_folder(Path(out), "scenario") as folder:
            vocabulary = vocabulary_file(options.vocabulary and Path(options.vocabulary))
            start_slam = partial(start_orbslam3, rig.camera, scenario.camera_hz, vocabulary)
            with (
                closing(start_slam(folder / "slam-anonymized.log")) as slam,
                closing(start_slam(folder / "slam-raw.log")) as raw_slam,
                filming(folder, scenario.camera_hz, options.save_frames) as film,
            ):
                onboard = Onboard(Anonymizer(detector, method, options.seed, rig.camera.baseline_m), slam)
                flight = Flight(FlightPlan(scenario.flight), onboard, raw_slam, film, sampling)
                flight.fly(rig, scenario.camera_hz, stage("Flying"))
            gallery, probes = rig.gallery(), flight.privacy.probes
            found = attacker.attack(gallery, probes, attacking, stage("Attacking")) if probes else None
            metrics = recall_metrics(found, len(gallery)) | flight.metrics()
            verdicts = [criterion.judge(metrics, slam.failure) for criterion in scenario.expect]
            result = Result(
                format=FORMAT,
                scenario=scenario.name,
                seed=options.seed,
                passed=all(verdict.passed for verdict in verdicts),
                rig=_what_ran(scenario, rig, attacker, vocabulary),
                metrics=metrics,
                criteria=verdicts,
                attacks=attack_scores(found),
                problems=flight.problems(),
                stage_ms=flight.stage_ms(),
            )
            write_data(folder, result, flight.navigation)
            write_page(folder, result, flight, gallery)
    return result


def _what_ran(scenario: Scenario, rig: Rig, attacker: Attacker, vocabulary: Path) -> dict[str, str]:
    faces = Path(scenario.portraits).name if scenario.portraits else "the baked cast"
    libraries = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("veilwing", "numpy", "onnxruntime", "pymavlink")
    )
    return {
        **rig.description,
        "camera": f"{scenario.camera} at {scenario.camera_hz:g} Hz",
        "cast": f"{len(scenario.cast)} people, from {faces}",
        "detector": attacker.detector.name,
        "anonymizer": attacker.method.name,
        "slam": f"orbslam3 (pyorbslam3 {metadata.version('pyorbslam3')}), stereo, with {vocabulary.name}",
        "recognizers": ", ".join(f"{each.name} ({each.version})" for each in attacker.recognisers),
        "software": f"{libraries}, OpenCV {cv2.__version__}, Python {platform.python_version()}",
    }
