"""One evaluation: it anonymizes pictures of people with every contender, scores them and writes the report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from rich.progress import Progress

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.footage.video.reader import VideoReader
from veilwing.anonymizer.methods.factory import MethodOptions
from veilwing.anonymizer.models.hub import models_folder
from veilwing.anonymizer.privacy.face_observation import FaceObserver
from veilwing.anonymizer.privacy.flicker import flicker
from veilwing.anonymizer.privacy.recognisers import load_recognisers
from veilwing.core.errors import InputError
from veilwing.core.progress import stage_reporter
from veilwing.core.threads import parallel_map, single_threaded_libraries
from veilwing.scenarios.experiments.evaluation import methods_under_test
from veilwing.scenarios.experiments.evaluation.bodies import BodyObserver
from veilwing.scenarios.experiments.evaluation.novelty import novelty, training_pictures
from veilwing.scenarios.experiments.evaluation.people import matching_outputs, people_in
from veilwing.scenarios.experiments.evaluation.result import FORMAT, Evaluation
from veilwing.scenarios.experiments.evaluation.scores import Scores, flicker_ratio, score_method
from veilwing.scenarios.experiments.evaluation.trials import TrialRunner
from veilwing.scenarios.report.folder import report_folder
from veilwing.scenarios.report.pages.evaluation import write_evaluation

_FRAMES_A_SAMPLE = 15  # frames in each bootstrap group, for the confidence interval of flicker


@dataclass(frozen=True)
class EvaluateOptions:
    """The options of `veilwing evaluate`."""

    methods: Sequence[str] = ()  # `semantic`, unless `anonymized` is given
    anonymized: Sequence[Path] = ()  # folders that other tools have written
    seeds: int = 3
    seed: int = 0
    detector: str = "yunet"
    method_options: MethodOptions = field(default_factory=MethodOptions)
    models: Path | None = None
    recognizers: Sequence[Path | str] = ()  # ONNX files, or "sface"
    video: Path | None = None
    training_faces: Path | None = None
    realism: bool = False  # download DINOv2 if the models folder lacks it


def evaluate(
    folder: Path | str, out: Path | str, options: EvaluateOptions | None = None, progress: Progress | None = None
) -> Evaluation:
    """Scores anonymizers on the people in `folder`, and writes the report into `out`."""
    folder, options, stage = Path(folder), options or EvaluateOptions(), stage_reporter(progress)
    if options.seeds < 1 or options.seed < 0:
        raise InputError(f"seeds is 1 or more and seed is 0 or more, not {options.seeds} and {options.seed}.")
    people, models = people_in(folder), models_folder(options.models)
    video = options.video and VideoReader(Path(options.video))
    trained_on = options.training_faces and training_pictures(Path(options.training_faces))
    methods = list(dict.fromkeys(options.methods or ([] if options.anonymized else ["semantic"])))
    configs = AnonymizerConfig.on_desktop("", options.detector, options.method_options, models).for_each(methods)
    anonymizers = [load_anonymizer(config) for config in configs]
    entered = [methods_under_test.from_config(name, each, options.seeds) for name, each in zip(methods, anonymizers)]
    entered += [
        methods_under_test.from_output_folder(path, matching_outputs(people, path))
        for path in map(Path, options.anonymized)
    ]
    entered = methods_under_test.with_unique_names(entered)
    recognisers = load_recognisers(models, options.recognizers)
    aligner = load_detector("yunet", models)
    observer, judges = FaceObserver(recognisers, aligner, models, options.realism), [each.name for each in recognisers]
    bodies = BodyObserver(models)
    body_judges = [each.name for each in bodies.recognisers]
    runner = TrialRunner(folder, observer, bodies, entered, options.seed)
    with single_threaded_libraries(), report_folder(Path(out), "methods") as scratch:
        subjects = parallel_map(runner.run, people, stage("Anonymizing"))
        scores = [
            score_method(
                each.name,
                each.description,
                subjects,
                [subject.trials[number] for subject in subjects],
                judges,
                body_judges,
            )
            for number, each in enumerate(entered)
        ]
        if video:
            stage("Filming")(0)
            scores = [_with_video(found, each, video, options.seed) for found, each in zip(scores, entered)]
        names = [each.name for each in entered]
        result = Evaluation(
            format=FORMAT,
            folder=folder.resolve().name,
            people=len(people),
            seed=options.seed,
            rig={
                "detector": ", ".join(dict.fromkeys(each.detector_name for each in anonymizers)) or "none",
                "aligner": aligner.name,
                "recognizers": ", ".join(f"{each.name} ({each.version})" for each in recognisers),
                "person recognizers": ", ".join(f"{each.name} ({each.version})" for each in bodies.recognisers),
                "emotion judge": observer.emotion_judge,
                "realism": observer.realism_judge,
            },
            methods=scores,
            novelty=novelty(trained_on, observer, subjects, names, stage("Training faces")) if trained_on else [],
        )
        write_evaluation(scratch, result, subjects)
    return result


def _with_video(
    scores: Scores, method_under_test: methods_under_test.MethodUnderTest, video: VideoReader, seed: int
) -> Scores:
    if method_under_test.for_video is None:
        return scores
    raw, anonymized = flicker(method_under_test.for_video(seed), video).T
    ratio = flicker_ratio(raw, anonymized, np.arange(len(raw)) // _FRAMES_A_SAMPLE)
    return replace(scores, metrics=scores.metrics | {"flicker_in_video": ratio})
