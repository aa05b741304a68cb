"""One run: set the parts up, fly, attack, judge and write the report."""

from __future__ import annotations

import platform
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from anonymizer.detection import Detector
from anonymizer.hub import models_folder
from anonymizer.methods import method_named
from anonymizer.pipeline import Anonymizer
from anonymizer.privacy.recognisers import recognisers_at_hand
from anonymizer.privacy.reidentification import Attacker
from anonymizer.yunet import load_yunet
from hil.flight import FlightPlan
from hil.onboard import Onboard
from hil.pilot import Pilot
from scenarios.flying import Flight
from scenarios.portraits import portraits_in
from scenarios.report.data import write_data
from scenarios.report.film import filming
from scenarios.report.folder import run_folder
from scenarios.report.page import write_page
from scenarios.result import FORMAT, Result
from scenarios.rig import Rig
from scenarios.scenario import Scenario
from scenarios.scoring.estimates import exact
from scenarios.scoring.privacy import attack_scores, exposure_metrics, recall_metrics
from scenarios.twin_rig import TwinRig
from slam_eval.orbslam3 import start_orbslam3
from slam_eval.vocabulary import vocabulary_file
from veilwing_core.errors import InputError

_LANDING_S = 3.0  # for the progress bar


@dataclass(frozen=True)
class RunOptions:
    seed: int = 0
    anonymizer: str = "semantic"
    save_frames: bool = False
    models: Path | None = None
    weights: Path | None = None
    recognizers: Sequence[Path] = ()
    vocabulary: Path | None = None


def run(
    scenario: Scenario, out: Path | str, options: RunOptions | None = None, progress: Progress | None = None
) -> Result:
    """Flies `scenario` and writes its report into `out`. A failed criterion is a result, not an error."""
    options, progress = options or RunOptions(), progress or Progress(disable=True)
    if options.seed < 0:
        raise InputError(f"A seed is 0 or more, not {options.seed}.")
    task = progress.add_task("Setting up", total=None)
    with ExitStack() as stack:
        # The stages already fill the cores, and spinning thread pools would only slow them.
        stack.enter_context(threadpool_limits(1))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        models, method = models_folder(options.models), method_named(options.anonymizer, options.weights)
        attacker = Attacker(recognisers_at_hand(models, options.recognizers), Detector(load_yunet(models)), method)
        portraits = None if scenario.portraits is None else portraits_in(Path(scenario.portraits), attacker.detector)
        rig = stack.enter_context(closing(TwinRig(scenario, options.seed, portraits)))
        folder = stack.enter_context(run_folder(Path(out)))
        plan = FlightPlan(scenario.flight)
        sampling, attacking = np.random.default_rng([options.seed, 1]).spawn(2)

        with ExitStack() as in_flight:
            vocabulary = vocabulary_file(options.vocabulary)
            slam = {
                name: in_flight.enter_context(
                    closing(start_orbslam3(rig.camera, scenario.camera_hz, vocabulary, folder / f"slam-{name}.log"))
                )
                for name in ("anonymized", "raw")
            }
            anonymizer = Anonymizer(attacker.detector, method, options.seed, rig.camera.baseline_m)
            onboard = Onboard(anonymizer, slam["anonymized"])
            film = in_flight.enter_context(filming(folder, scenario.camera_hz, options.save_frames))
            flight = Flight(onboard, slam["raw"], film, sampling)
            progress.update(task, description="Flying", total=plan.seconds + _LANDING_S)
            flight.fly(
                rig, Pilot(rig.link, plan), scenario.camera_hz, lambda done: progress.update(task, completed=done)
            )

        progress.reset(task, description="Attacking", total=1)
        gallery, probes = rig.gallery(), flight.privacy.probes
        found = (
            attacker.attack(gallery, probes, attacking, lambda done: progress.update(task, completed=done))
            if probes
            else None
        )
        metrics = {
            **recall_metrics(found, len(gallery)),
            **exposure_metrics(flight.privacy.exposures),
            **flight.navigation.metrics(plan.points()),
            "real_time_factor": exact(flight.real_time_factor),
        }
        verdicts = [criterion.judge(metrics, slam["anonymized"].failure) for criterion in scenario.expect]
        problems = [f"SLAM on {name} frames {worker.failure}." for name, worker in slam.items() if worker.failure]
        problems += [
            f"The anonymizer dropped {count} frames on {why}." for why, count in Counter(onboard.drops).items()
        ]
        result = Result(
            format=FORMAT,
            scenario=scenario.name,
            seed=options.seed,
            passed=all(verdict.passed for verdict in verdicts),
            rig=_what_ran(scenario, rig, attacker, vocabulary),
            metrics=metrics,
            criteria=verdicts,
            attacks=attack_scores(found),
            problems=problems,
            stage_ms={stage: round(1000 * float(np.median(times)), 1) for stage, times in flight.stage_seconds.items()},
        )
        write_data(folder, result, flight.navigation)
        write_page(folder, result, flight, film, gallery)
    return result


def _what_ran(scenario: Scenario, rig: Rig, attacker: Attacker, vocabulary: Path) -> dict[str, str]:
    libraries = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("veilwing", "numpy", "onnxruntime", "pymavlink")
    )
    return {
        **rig.description,
        "camera": f"{scenario.camera} at {scenario.camera_hz:g} Hz",
        "cast": f"{len(scenario.cast)} people, from "
        + (Path(scenario.portraits).name if scenario.portraits else "the baked cast"),
        "detector": attacker.detector.name,
        "anonymizer": attacker.method.name,
        "slam": f"orbslam3 (pyorbslam3 {metadata.version('pyorbslam3')}), stereo, with {vocabulary.name}",
        "recognizers": ", ".join(f"{each.name} ({each.version})" for each in attacker.recognisers),
        "software": f"{libraries}, OpenCV {cv2.__version__}, Python {platform.python_version()}",
    }
