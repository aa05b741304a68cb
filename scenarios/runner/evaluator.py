"""What a flight and a replay share: the parts that the options name, the scoring, the verdict and the report."""

from __future__ import annotations

import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.body.person_detector import load_person_detector
from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.models.hub import models_folder
from veilwing.anonymizer.models.runtime import sha256
from veilwing.anonymizer.pipeline import BuiltinAnonymizer
from veilwing.anonymizer.privacy.bodies.attack import BodyAttacker
from veilwing.anonymizer.privacy.bodies.gait import gait_attack
from veilwing.anonymizer.privacy.bodies.recognisers import load_person_recognisers
from veilwing.anonymizer.privacy.bodies.silhouette import SilhouetteRecogniser
from veilwing.anonymizer.privacy.exposure.copy_search import CopySearch
from veilwing.anonymizer.privacy.gallery_cache import NO_CACHE, GalleryCache
from veilwing.anonymizer.privacy.recognisers import load_recognisers
from veilwing.anonymizer.privacy.reidentification import Attack, Attacker
from veilwing.core.errors import RigError
from veilwing.core.plugins import is_plugin
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.hil.perception.computer import SimulatedClock
from veilwing.hil.perception.pipeline import OnboardPipeline
from veilwing.hil.perception.slam_supervisor import SlamLaunch, SlamSupervisor
from veilwing.scenarios.criteria import (
    BodyRecall1,
    Collisions,
    ExposedPeople,
    FailsafeLanding,
    FlightCompleted,
    RawBodyRecall1,
)
from veilwing.scenarios.evidence.events import EventLog, Sighting
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.recording.recorder import Recorder
from veilwing.scenarios.report.data import write_data
from veilwing.scenarios.report.pages.run import write_page
from veilwing.scenarios.report.video import recording_video
from veilwing.scenarios.result import FORMAT, NO_COMPUTER, Result
from veilwing.scenarios.rigs.autopilots import console_warnings
from veilwing.scenarios.rigs.detector_outage import OutageInjector
from veilwing.scenarios.runner.executor import Executor
from veilwing.scenarios.runner.onboard_setup import (
    computer_profile,
    describe_config,
    onboard_config,
    onboard_slam,
    slam_camera,
)
from veilwing.scenarios.runner.options import RunOptions
from veilwing.scenarios.runner.run_spec import RunSpec
from veilwing.scenarios.scoring.estimates import Estimate, exact
from veilwing.scenarios.scoring.flight_log import FlightLog, FlightOutcome
from veilwing.scenarios.scoring.metrics import flight_metrics
from veilwing.scenarios.scoring.metrics.bodies import BodyMetric
from veilwing.scenarios.scoring.privacy import PrivacyScorer
from veilwing.scenarios.scoring.recall import AttackScore, attack_scores, recall_metrics
from veilwing.scenarios.scoring.visibility import REQUIRED_WIDTH_PX
from veilwing.slam_eval.backends.feeder import SlamFeeder

_FACES_SHARE = 0.8  # of the attacks' time, for the progress bar
_ONLY_FACES = "this rig or recording labels only faces"


class RunEvaluator:
    """Loads the anonymizer, SLAM and the attacker that the options name, and turns a flight into a report."""

    def __init__(self, options: RunOptions, computer: Path | str | None = None) -> None:
        """`computer` is the scenario's own profile, which that of the options overrides."""
        self._options, self.config = options, onboard_config(options)
        self.models = models_folder(self.config.anonymizer.models)
        self.anonymizer = load_anonymizer(self.config.anonymizer)
        self._is_built_in = isinstance(self.anonymizer, BuiltinAnonymizer)
        recognisers = load_recognisers(self.models, options.recognizers)
        self.attacker = Attacker(recognisers, load_detector("yunet", self.models), self.anonymizer)
        self._silhouettes = SilhouetteRecogniser(load_person_detector(self.models, whole_people=True))
        self._body_attacker = BodyAttacker([*load_person_recognisers(self.models), self._silhouettes], self.anonymizer)
        self._slam = onboard_slam(options, self.config)
        self._profile_path = None if options.device else options.computer or computer
        self._profile = computer_profile(self._profile_path, self.config.anonymizer)

    @contextmanager
    def open_log(self, spec: RunSpec, folder: Path) -> Iterator[FlightLog]:
        """Starts the scorer of a flight, with its video and the SLAM on raw frames."""
        with (
            closing(SlamFeeder(self._slam.start(slam_camera(spec, self.config), folder / "slam-raw.log"))) as raw_slam,
            recording_video(folder, spec.camera_hz, self._options.save_frames) as video,
        ):
            rng = np.random.default_rng([spec.seed, 1])
            privacy = PrivacyScorer(self.attacker.aligner, rng, search=CopySearch.of(self.anonymizer))
            bodies = BodyMetric(np.random.default_rng([spec.seed, 5]), CopySearch.of(self.anonymizer))
            has_timing = self._profile or self._options.device
            watches_bodies = self.config.anonymizer.region == "person" or any(
                isinstance(each, (BodyRecall1, ExposedPeople)) for each in spec.expect
            )
            yield FlightLog(raw_slam, video, privacy, bodies, flight_metrics(spec, bool(has_timing)), watches_bodies)

    @contextmanager
    def open_executor(
        self, spec: RunSpec, rectifier: Rectifier, log: FlightLog, folder: Path, recorder: Recorder | None = None
    ) -> Iterator[Executor]:
        """Starts the onboard pipeline in simulated time."""
        clock, outages = SimulatedClock(self._profile, spec.seed), OutageInjector(self.anonymizer)
        launch = SlamLaunch(self._slam, folder / "slam-anonymized.log", self.config.slam.map_mb)
        with closing(SlamSupervisor(launch, clock)) as slam:
            pipeline = OnboardPipeline(outages, clock, slam, self.config.anonymizer.budget_s)
            pipeline.begin(slam_camera(spec, self.config), spec.seed, rectifier=rectifier)
            if slam.start_error:
                raise RigError(slam.start_error)
            with closing(Executor(pipeline, clock, outages, log, rectifier)) as executor:
                if recorder:
                    executor.on_sample = recorder.add
                yield executor

    def judge(
        self,
        spec: RunSpec,
        outcome: FlightOutcome,
        log: FlightLog,
        gallery: Gallery,
        folder: Path,
        progress: Callable[[float], None],
        recorder: Recorder | None = None,
    ) -> Result:
        """Attacks the probes, writes the report into `folder`, and finishes the recording."""
        metrics, attacks, body_attacks = self._attack(spec, log, gallery, progress)
        metrics, expect = metrics | log.metrics() | outcome.metrics, spec.expect
        metrics |= {each.metric: Estimate() for each in expect if each.metric not in metrics}
        metrics |= {name: Estimate() for name in metrics if name.startswith(tuple(spec.unmeasured))}
        has_plan = FlightCompleted.metric in metrics
        if outcome.failure and has_plan and not any(isinstance(each, FailsafeLanding) for each in expect):
            expect.insert(0, FlightCompleted(at_least=1))
        if Collisions.metric in metrics:
            expect.insert(0, Collisions(at_most=0))
        reasons = {metric: log.visibility.explain(px, spec.camera) for metric, px in REQUIRED_WIDTH_PX.items()}
        if log.trajectories.truth and not log.bodies.has_labels:
            reasons |= {each.metric: _ONLY_FACES for each in (BodyRecall1, RawBodyRecall1, ExposedPeople)}
        reasons |= spec.unmeasured
        verdicts = [each.judge(metrics, outcome.slam_failure, reasons.get(each.metric, "")) for each in expect]
        for incident in outcome.incidents:
            log.events.add(incident)
        events = log.events.in_order(log.frames.times_us)
        result = Result(
            format=FORMAT,
            scenario=spec.scenario,
            seed=spec.seed,
            passed=all(verdict.passed for verdict in verdicts),
            rig=spec.rig | self.description(outcome.description),
            metrics=metrics,
            criteria=verdicts,
            attacks=attacks,
            problems=log.problems(outcome, spec.gps) + (console_warnings(folder) if outcome.failure else []),
            stage_ms=log.stage_ms(),
            caveats=_caveats(spec, metrics),
            body_attacks=body_attacks,
            events=[event for event, _ in events],
        )
        write_data(folder, result, log.trajectories)
        log.frames.write(folder, result.events, log.watches_bodies and log.bodies.has_labels)
        write_page(folder, result, log, gallery, events)
        if recorder:
            recorder.finish(outcome, gallery, result.events)
        return result

    def description(self, elsewhere: dict[str, str]) -> dict[str, str]:
        """The report's `rig` entries for what ran. `elsewhere` has those of a companion computer."""
        slam, names = self._slam.described("stereo"), ("veilwing", "numpy", "onnxruntime", "pymavlink")
        libraries = ", ".join(f"{name} {metadata.version(name)}" for name in names)
        libraries += ", CUDA" if self.config.anonymizer.provider == "cuda" else ""
        return {
            "detector": self.anonymizer.detector_name,
            "anonymizer": self.anonymizer.name,
            "slam": slam,
            "computer": self._describe_computer(),
            **({"config": describe_config(Path(config), self.config)} if (config := self._options.config) else {}),
            **({**elsewhere, "slam on raw frames": slam} if elsewhere else {}),
            "aligner": self.attacker.aligner.name,
            "recognizers": ", ".join(f"{each.name} ({each.version})" for each in self.attacker.recognisers),
            "person recognizers": ", ".join(
                f"{each.name} ({each.version})" for each in self._body_attacker.recognisers
            ),
            "software": f"{libraries}, OpenCV {cv2.__version__}, Python {platform.python_version()}",
        }

    def _attack(
        self, spec: RunSpec, log: FlightLog, gallery: Gallery, progress: Callable[[float], None]
    ) -> tuple[dict[str, Estimate], list[AttackScore], list[AttackScore]]:
        """Returns the recall metrics, and the scores of the attacks on faces and on whole people."""
        face_scores, body_scores, draws = [], [], Estimate()
        cache = NO_CACHE if gallery.has_own_portraits else self._gallery_cache()
        if faces := log.privacy.probes:
            rng = np.random.default_rng([spec.seed, 3])
            found = self.attacker.attack(gallery.faces, faces, rng, lambda share: progress(_FACES_SHARE * share), cache)
            face_scores, draws = attack_scores(found.attacks), exact(found.fresh_draws)
            pictures = [(probe.raw.image, probe.anonymized) for probe in faces]
            _add_named(log.events, "named_face", found.attacks, log.privacy.probe_sightings, pictures)
        if bodies := log.bodies.probes:
            rng, rest = np.random.default_rng([spec.seed, 6]), 1 - _FACES_SHARE
            attacks = self._body_attacker.attack(
                gallery.bodies,
                bodies,
                rng,
                lambda share: progress(1 - rest * (1 - share)),
                gallery.other_clothes,
                cache,
            )
            if log.watches_bodies:
                pictures = [(probe.raw.image, probe.anonymized.image) for probe in bodies]
                _add_named(log.events, "named_person", attacks, log.bodies.probe_sightings, pictures)
            if gallery.strides_m and (walks := log.bodies.walking.walks()):
                attacks.append(gait_attack(walks, gallery.bodies, gallery.strides_m, self._silhouettes, cache))
            body_scores = attack_scores(attacks)
        metrics = {
            **recall_metrics("recall_at_1", face_scores),
            "chance": exact(1 / spec.gallery_size, spec.gallery_size),
            "independent_draws": draws,
            **recall_metrics("body_recall_at_1", body_scores),
        }
        return metrics, face_scores, body_scores

    def _gallery_cache(self) -> GalleryCache:
        recognisers = [(each.name, each.version) for each in self.attacker.recognisers]
        recognisers += [(each.name, each.version) for each in self._body_attacker.recognisers]
        anonymizer = repr((self.anonymizer.name, self.anonymizer.detector_name, self.config.anonymizer))
        is_ours = self._is_built_in and not is_plugin(self.config.anonymizer.detector)
        return GalleryCache(repr((self.attacker.aligner.name, recognisers)), anonymizer if is_ours else None)

    def _describe_computer(self) -> str:
        if self._options.device:
            return "real, on the companion"
        if self._profile is None or self._profile_path is None:
            return NO_COMPUTER
        path = Path(self._profile_path)
        return f"simulated for {self._profile.computer} (profile {path.name}, sha256 {sha256(path)[:12]})"


def _add_named(
    events: EventLog,
    kind: str,
    attacks: Sequence[Attack],
    sightings: Sequence[Sighting],
    pictures: Sequence[Sequence[np.ndarray]],
) -> None:
    """Adds an event for each of the flight's own probes that was named. They come first in each attack's hits."""
    for number, (sighting, crops) in enumerate(zip(sightings, pictures)):
        if by := dict.fromkeys(each.recogniser for each in attacks if not each.pooled and each.hits[number]):
            events.add_sighting(kind, sighting, crops, f"by {', '.join(by)}")


def _caveats(spec: RunSpec, metrics: Iterable[str]) -> dict[str, str]:
    """What a rig says of a metric also holds for its parts, whose names begin with its own."""
    return {
        name: f"{kind}: {why}"
        for kind, reasons in (("coarser", spec.coarser), ("not measured", spec.unmeasured))
        for metric, why in reasons.items()
        for name in metrics
        if name.startswith(metric)
    }
