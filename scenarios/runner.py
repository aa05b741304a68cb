"""One run: set the parts up, fly, attack, judge and write the report."""

from __future__ import annotations

import platform
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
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
from scenarios.autopilots import console_warnings
from scenarios.criteria import FlightCompleted
from scenarios.flying import Flight
from scenarios.hitl.companion import Companion
from scenarios.hitl.session import HilFlight
from scenarios.portraits import own_portraits
from scenarios.report.data import write_data
from scenarios.report.film import filming
from scenarios.report.folder import report_folder
from scenarios.report.page import write_page
from scenarios.result import FORMAT, Result
from scenarios.rig import Rig
from scenarios.rigs import RigOptions, open_rig
from scenarios.scenario import Scenario
from scenarios.scoring.estimates import Estimate
from scenarios.scoring.flight import FlightLog
from scenarios.scoring.privacy import PrivacyScorer, attack_scores, recall_metrics
from scenarios.stages import stages_of
from slam_eval.camera import SlamCamera
from slam_eval.systems import SlamSystem, slam_named
from veilwing_core.errors import InputError
from veilwing_core.threads import one_thread_a_stage

_WITHOUT_PLAN = dict.fromkeys(("flight_error_m", "flight_completed"), "the station flew, and not the plan")


@dataclass(frozen=True)
class RunOptions(RigOptions):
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
    slam: str = "orbslam3"
    orbslam2: Path | None = None  # the user's built checkout; by default VEILWING_ORBSLAM2


def run(
    scenario: Scenario, out: Path | str, options: RunOptions | None = None, progress: Progress | None = None
) -> Result:
    """Flies `scenario` and writes its report into `out`. A failed criterion is a result, not an error."""
    options, stage = options or RunOptions(), stages_of(progress)
    if options.seed < 0:
        raise InputError(f"A seed is 0 or more, not {options.seed}.")
    with one_thread_a_stage():
        models = models_folder(options.models)
        chosen = MethodOptions(options.weights, options.region, options.geometry, options.proxies)
        method, detector = method_named(options.anonymizer, chosen), detector_named(options.detector, models)
        recognisers = recognisers_at_hand(models, list(map(Path, options.recognizers)))
        attacker = Attacker(recognisers, detector_named("yunet", models), detector, method)
        portraits = own_portraits(scenario, models)
        system = slam_named(options.slam, options.orbslam2, options.vocabulary and Path(options.vocabulary))
        sampling, attacking = np.random.default_rng([options.seed, 1]).spawn(2)
        with report_folder(Path(out), "scenario") as folder:
            with ExitStack() as stack:
                companion = Companion(options.onboard, options.token_file, method.name) if options.onboard else None
                relay = companion.relay if companion else None
                rig = stack.enter_context(open_rig(scenario, options.seed, portraits, options, folder, relay))
                camera = SlamCamera.of(rig.camera, scenario.camera_hz)
                raw_slam = stack.enter_context(closing(system.start(camera, folder / "slam-raw.log")))
                film = stack.enter_context(filming(folder, scenario.camera_hz, options.save_frames))
                log = FlightLog(raw_slam, film, PrivacyScorer(attacker.aligner, sampling))
                if companion:
                    flown = HilFlight(scenario, rig, companion, log).fly(
                        options.seed, options.station_flies, folder, stage
                    )
                else:
                    slam = stack.enter_context(closing(system.start(camera, folder / "slam-anonymized.log")))
                    onboard = Onboard(Anonymizer(detector, method, options.seed, rig.camera.baseline_m), slam)
                    flown = Flight(scenario, rig, onboard, log).fly(stage("Flying"))
                gallery, probes = rig.gallery(), log.privacy.probes
            found = attacker.attack(gallery, probes, attacking, stage("Attacking")) if probes else None
            metrics = recall_metrics(found, len(gallery)) | log.metrics(FlightPlan(scenario.flight)) | flown.metrics
            unmeasured = {**rig.unmeasured, **_WITHOUT_PLAN} if options.station_flies else rig.unmeasured
            caveats = _caveats(rig.coarser, unmeasured, metrics)
            metrics |= {name: Estimate() for name in metrics if name.startswith(tuple(unmeasured))}
            criteria = [*[FlightCompleted(at_least=1)] * bool(flown.failure), *scenario.expect]
            verdicts = [each.judge(metrics, flown.slam_failure, unmeasured.get(each.metric, "")) for each in criteria]
            result = Result(
                format=FORMAT,
                scenario=scenario.name,
                seed=options.seed,
                passed=all(verdict.passed for verdict in verdicts),
                rig=_what_ran(scenario, rig, attacker, system, flown.description),
                metrics=metrics,
                criteria=verdicts,
                attacks=attack_scores(found),
                problems=log.problems(flown, scenario.gps) + (console_warnings(folder) if flown.failure else []),
                stage_ms=log.stage_ms(),
                caveats=caveats,
            )
            write_data(folder, result, log.navigation)
            write_page(folder, result, log, gallery)
    return result


def _caveats(coarser: Mapping[str, str], unmeasured: Mapping[str, str], metrics: Iterable[str]) -> dict[str, str]:
    """What a rig says of a metric also holds for its parts, whose names begin with its own."""
    return {
        name: f"{kind}: {why}"
        for kind, reasons in (("coarser", coarser), ("not measured", unmeasured))
        for metric, why in reasons.items()
        for name in metrics
        if name.startswith(metric)
    }


def _what_ran(
    scenario: Scenario, rig: Rig, attacker: Attacker, system: SlamSystem, elsewhere: Mapping[str, str]
) -> dict[str, str]:
    faces = Path(scenario.portraits).name if scenario.portraits else "the baked cast"
    libraries = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("veilwing", "numpy", "onnxruntime", "pymavlink")
    )
    return {
        "camera": f"{scenario.camera} at {scenario.camera_hz:g} Hz",
        "cast": f"{len(scenario.cast)} people, from {faces}",
        **rig.description,
        "position": "GPS" if scenario.gps else "SLAM on the anonymized frames alone",
        "detector": attacker.detector.name,
        "anonymizer": attacker.method.name,
        "slam": system.described("stereo"),
        **({**elsewhere, "slam on raw frames": system.described("stereo")} if elsewhere else {}),
        "recognizers": ", ".join(f"{each.name} ({each.version})" for each in attacker.recognisers),
        "software": f"{libraries}, OpenCV {cv2.__version__}, Python {platform.python_version()}",
    }
