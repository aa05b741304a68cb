"""`veilwing slam`: what anonymizing costs SLAM on a recorded sequence, beside SLAM's own spread from run to run."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rich.progress import Progress

from anonymizer.detection import detector_named
from anonymizer.hub import models_folder
from anonymizer.methods import MethodOptions, method_named
from anonymizer.pipeline import Anonymizer
from scenarios.report.folder import report_folder
from scenarios.report.slam import write_study
from scenarios.scoring.repeats import FORMAT, SlamRun, SlamStudy, compared
from scenarios.stages import stages_of
from slam_eval.alignment import Shape, aligned
from slam_eval.keypoints import keypoint_retention
from slam_eval.sequences.layouts import read_sequence
from slam_eval.sequences.recording import Recording
from slam_eval.systems import SlamSystem, slam_named
from slam_eval.trajectory import FEWEST_POSES, write_tum
from veilwing_core.errors import InputError
from veilwing_core.pose import Pose
from veilwing_core.threads import one_thread_a_stage

_KINDS = ("raw", "anonymized")


@dataclass(frozen=True)
class SlamOptions:
    runs: int = 5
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


@dataclass
class _Playback:
    poses: list[dict[int, Pose]] = field(default_factory=lambda: [{}, {}])  # raw, then anonymized
    failures: list[str | None] = field(default_factory=list)
    retained: list[float] = field(default_factory=list)
    frames_with_faces: int = 0


def study_slam(
    folder: Path | str, out: Path | str, options: SlamOptions | None = None, progress: Progress | None = None
) -> SlamStudy:
    """Plays the sequence `runs` times, each with new faces, and writes the report into `out`."""
    folder, options, stage = Path(folder), options or SlamOptions(), stages_of(progress)
    if options.runs < 2 or options.seed < 0:
        raise InputError(f"runs is 2 or more and seed is 0 or more, not {options.runs} and {options.seed}.")
    recording = read_sequence(folder, options.sensor, options.lens)
    camera, truth = recording.camera, recording.truth
    method = method_named(options.method, options.method_options)
    detector = detector_named(options.detector, models_folder(options.models))
    system = slam_named(options.slam, options.orbslam2, options.vocabulary)
    shape = Shape.of(truth) if len(truth) >= FEWEST_POSES else None
    problems = [] if shape else ["The sequence has no ground truth for its frames, so errors are not measured."]
    runs: list[SlamRun] = []
    tracks: dict[str, list[dict[int, Pose]]] = {kind: [] for kind in _KINDS}
    with one_thread_a_stage(), report_folder(Path(out), "sequence") as scratch:
        for number, seed in enumerate(np.random.default_rng(options.seed).integers(2**63, size=options.runs), 1):
            anonymizer = Anonymizer(detector, method, int(seed), camera.baseline_m)
            played = _play(recording, system, anonymizer, scratch, stage(f"Run {number} of {options.runs}"))
            for kind, poses, failure in zip(_KINDS, played.poses, played.failures):
                fit = aligned(poses, truth, shape or Shape.SPREAD, camera.sensor == "mono")
                retention = float(np.mean(played.retained or 0)) if kind == "anonymized" else 1.0
                runs.append(
                    SlamRun(kind, fit.ate_m, fit.rotation_error_deg, len(poses) / len(recording.files), retention)
                )
                tracks[kind].append(fit.poses)
                problems += [f"In run {number}, SLAM on {kind} frames {failure}."] * bool(failure)
                write_tum(scratch / f"trajectory-{kind}-{number}.tum", poses)
        write_tum(scratch / "trajectory-truth.tum", truth)
        result = SlamStudy(
            format=FORMAT,
            sequence=folder.resolve().name,
            seed=options.seed,
            rig={
                "sequence": f"{recording.layout} layout, {camera.size[0]}x{camera.size[1]} at {camera.rate_hz:.0f} Hz",
                "slam": system.described(camera.sensor),
                "alignment": shape.value if shape else "none",
                "detector": detector.name,
                "anonymizer": method.name,
            },
            frames=len(recording.files),
            frames_with_faces=played.frames_with_faces,
            metrics=compared(runs),
            runs=runs,
            problems=problems,
        )
        write_study(scratch, result, truth, tracks)
    return result


def _play(
    recording: Recording, system: SlamSystem, anonymizer: Anonymizer, folder: Path, progress: Callable[[float], None]
) -> _Playback:
    """Both workers get each frame at once, so that neither has more time for mapping than the other."""
    played, due = _Playback(), 0.0
    with (
        closing(system.start(recording.camera, folder / "slam-raw.log")) as raw_slam,
        closing(system.start(recording.camera, folder / "slam-anonymized.log")) as slam,
        ThreadPoolExecutor(1) as beside,
    ):
        for number, (raw, depth) in enumerate(recording.frames()):
            hidden = anonymizer(raw)
            played.frames_with_faces += any(hidden.faces)
            retained = keypoint_retention(raw.images[0], hidden.frame.images[0]).retained
            played.retained += [retained.mean()] if len(retained) else []
            time.sleep(max(0, due - time.monotonic()))  # ORB-SLAM's mapping counts on the camera's own pace
            due = time.monotonic() + 1 / recording.camera.rate_hz
            raw_pose, pose = beside.submit(raw_slam.track, raw, depth), slam.track(hidden.frame, depth)
            for poses, found in zip(played.poses, (raw_pose.result(), pose)):
                if found is not None:
                    poses[raw.time_us] = found
            progress(number / len(recording.files))
        played.failures = [raw_slam.failure, slam.failure]
    return played
