"""`veilwing slam`: what anonymizing costs SLAM on a recorded sequence, beside SLAM's own spread from run to run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rich.progress import Progress

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.methods.factory import MethodOptions
from veilwing.core.errors import InputError
from veilwing.core.pose import Pose
from veilwing.core.progress import stage_reporter
from veilwing.core.threads import single_threaded_libraries
from veilwing.scenarios.experiments.slam_study.playback import ARMS, play
from veilwing.scenarios.experiments.slam_study.statistics import DEFAULT_RUNS, FORMAT, SlamRun, SlamStudy, compare_arms
from veilwing.scenarios.report.folder import report_folder
from veilwing.scenarios.report.pages.slam import write_study
from veilwing.slam_eval.backends.systems import load_slam
from veilwing.slam_eval.datasets.layouts import read_sequence
from veilwing.slam_eval.metrics.trajectory import FEWEST_POSES, align, rotation_error_deg, write_tum


@dataclass(frozen=True)
class SlamOptions:
    """The options of `veilwing slam`."""

    runs: int = DEFAULT_RUNS
    seed: int = 0
    sensor: str | None = None  # mono, stereo or rgbd; by default the best that the sequence has
    lens: Sequence[float] | None = None
    slam: str = "orbslam3"
    orbslam2: Path | None = None
    vocabulary: Path | None = None
    method: str = "semantic"
    detector: str = "yunet"
    method_options: MethodOptions = field(default_factory=MethodOptions)
    models: Path | None = None


def study_slam(
    folder: Path | str, out: Path | str, options: SlamOptions | None = None, progress: Progress | None = None
) -> SlamStudy:
    """Plays the sequence `runs` times, each with new faces, and writes the report into `out`."""
    folder, options, stage = Path(folder), options or SlamOptions(), stage_reporter(progress)
    if options.runs < 2 or options.seed < 0:
        raise InputError(f"runs is 2 or more and seed is 0 or more, not {options.runs} and {options.seed}.")
    recording = read_sequence(folder, options.sensor, options.lens)
    camera, truth = recording.camera, recording.truth
    config = AnonymizerConfig.on_desktop(options.method, options.detector, options.method_options, options.models)
    anonymizer = load_anonymizer(config)
    system = load_slam(options.slam, options.orbslam2, options.vocabulary)
    has_truth, is_mono = len(truth) >= FEWEST_POSES, camera.sensor == "mono"
    alignment = "by positions (Umeyama), with scale for mono"
    problems = [] if has_truth else ["The sequence has no ground truth for its frames, so errors are not measured."]
    runs: list[SlamRun] = []
    tracks: dict[str, list[dict[int, Pose]]] = {name: [] for name in ARMS}
    frames_changed = 0
    with single_threaded_libraries(), report_folder(Path(out), "sequence") as scratch:
        for number, seed in enumerate(np.random.default_rng(options.seed).integers(2**63, size=options.runs), 1):
            stream = anonymizer.start(int(seed), camera.baseline_m)
            played = play(recording, system, stream, scratch, stage(f"Run {number} of {options.runs}"))
            frames_changed = max(frames_changed, played.frames_changed)
            for name in ARMS:
                arm = played.arms[name]
                fit, rotation_error = align(arm.poses, truth, is_mono), rotation_error_deg(arm.poses, truth)
                tracked_rate = len(arm.poses) / len(recording.files)
                retention = float(np.mean(played.retention)) if name == "anonymized" and played.retention else 1.0
                runs.append(SlamRun(name, fit.ate_m, rotation_error, tracked_rate, retention, arm.worker))
                tracks[name].append(fit.poses)
                problems += [f"In run {number}, {problem}" for problem in arm.problems]
                if has_truth and rotation_error is None:
                    problems.append(f"In run {number}, SLAM tracked too few {name} frames to measure its error.")
                write_tum(scratch / f"trajectory-{name}-{number}.tum", arm.poses)
        write_tum(scratch / "trajectory-truth.tum", truth)
        result = SlamStudy(
            format=FORMAT,
            sequence=folder.resolve().name,
            seed=options.seed,
            rig={
                "sequence": f"{recording.layout} layout, {camera.size[0]}x{camera.size[1]} at {camera.rate_hz:.0f} Hz",
                "slam": system.described(camera.sensor),
                "alignment": alignment if has_truth else "none",
                "detector": anonymizer.detector_name,
                "anonymizer": anonymizer.name,
            },
            frames=len(recording.files),
            frames_with_faces=played.frames_with_faces,
            frames_changed=frames_changed,
            metrics=compare_arms(runs),
            runs=runs,
            problems=problems,
        )
        write_study(scratch, result, truth, tracks)
    return result
