"""`veilwing slam`: false findings come at no more than the stated rate, and real effects are found."""

import itertools
import json
import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy import stats

from veilwing import SlamOptions, study_slam
from veilwing.anonymizer.methods.factory import load_method
from veilwing.anonymizer.pipeline import Anonymized, BuiltinAnonymizer
from veilwing.commands.slam import study as command
from veilwing.core.frames import AnonymizedFrame
from veilwing.core.pose import Pose
from veilwing.scenarios.experiments.slam_study import run as slam_study
from veilwing.scenarios.experiments.slam_study.statistics import DEFAULT_RUNS, FEWEST_RUNS, SlamRun, compare_arms

PATH = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 1)], float)
GREY = 100


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    """Four plain grey frames along PATH, a millisecond apart, in TUM's layout."""
    folder = tmp_path_factory.mktemp("sequence")
    cv2.imwrite(str(folder / "grey.png"), np.full((24, 32, 3), GREY, np.uint8))
    (folder / "rgb.txt").write_text("".join(f"{n / 1000} grey.png\n" for n in range(len(PATH))))
    (folder / "groundtruth.txt").write_text(
        "".join(f"{n / 1000} {x} {y} {z} 0 0 0 1\n" for n, (x, y, z) in enumerate(PATH))
    )
    return folder


class StandInSlam:
    """A SLAM system whose error is heavy-tailed, bimodal, and multiplied by `factor(worker)`."""

    def __init__(self, factor):
        self.factor, self.rng = factor, np.random.default_rng(0)
        self.started, self.requests = itertools.count(), itertools.count()

    def described(self, sensor):
        return "stand-in"

    def start(self, camera, log):
        log.write_text("started\n")
        log.with_suffix(".yaml").touch()
        first = next(self.started) % 2 == 0
        if first:
            self.load = self.rng.lognormal(0, 1)  # which both arms of a run share
        error = 1e-5 * self.load * (1 + 0.1 * abs(self.rng.standard_cauchy())) * self.rng.choice([1, 3], p=[0.7, 0.3])
        return StandInWorker(self, log.name, first, error)


class StandInWorker:
    def __init__(self, system, log_name, started_first, error):
        self.system, self.log_name, self.started_first, self.error = system, log_name, started_first, error
        self.imu = []

    def track(self, frame, depth, people):
        self.asked_first = next(self.system.requests) % 2 == 0
        self.on_main_thread = threading.current_thread() is threading.main_thread()
        self.frame_changed = (frame.images[0] != GREY).any()
        number, factor = frame.time_us // 1000, self.system.factor(self)
        if factor is None:
            return None
        return Pose(PATH[number] + (0, 0, (-1) ** number * self.error * factor), np.eye(3))

    def problems(self, frames):
        return []

    def close(self):
        pass


@pytest.fixture
def study(sequence, tmp_path, monkeypatch):
    """Runs `study_slam` with the method `none` on a stand-in SLAM, without a detector's cost."""

    def detector(image):
        return []

    detector.name = "no detector"
    monkeypatch.setattr(
        slam_study, "load_anonymizer", lambda config: BuiltinAnonymizer(detector, load_method(config.method))
    )

    def run(system, **options):
        monkeypatch.setattr(slam_study, "load_slam", lambda *_: system)
        options = SlamOptions(method="none", sensor="mono", lens=(30, 30, 16, 12), **options)
        return study_slam(sequence, tmp_path / "out", options)

    return run


@pytest.fixture
def without_report(monkeypatch):
    monkeypatch.setattr(slam_study, "write_study", lambda folder, *_: [each.unlink() for each in folder.iterdir()])


def anonymize_with(monkeypatch, change):
    """Puts in an anonymizer that reports a face in every frame, and adds `change(number)` to the frame's pixels."""

    def anonymizer(raw):
        frame = AnonymizedFrame(raw.time_us, (raw.images[0] + np.uint8(change(raw.time_us // 1000)),))
        return Anonymized(frame, [[SimpleNamespace()]], 0, 0)

    monkeypatch.setattr(BuiltinAnonymizer, "start", lambda *_: anonymizer)


def runs_of(raw, anonymized):
    pairs = zip(raw, anonymized)
    return [SlamRun(arm, error, 1, 1, 1, 1) for pair in pairs for arm, error in zip(("raw", "anonymized"), pair)]


def excludes_zero(estimate):
    return estimate.low is not None and not estimate.low <= 0 <= estimate.high


BIASES = {
    "start order": lambda worker: 30 if worker.started_first else 1,
    "request order and thread": lambda worker: 1 + 10 * worker.asked_first + 30 * worker.on_main_thread,
    "file name": lambda worker: 1 + 30 * ("raw" in worker.log_name) + 30 * ("1" in worker.log_name),
}


@pytest.mark.parametrize("bias", BIASES)
def test_identical_frames_give_false_findings_at_no_more_than_the_stated_rate(study, without_report, bias):
    system, studies = StandInSlam(BIASES[bias]), 60
    results = [study(system) for _ in range(studies)]
    assert {result.metrics["ate_m"].difference.n for result in results} == {DEFAULT_RUNS}
    for metric in results[0].metrics:
        findings = sum(excludes_zero(result.metrics[metric].difference) for result in results)
        # The coin is not seeded. At a true rate of 5%, this fails less than once in 100,000.
        assert findings <= stats.binom.isf(1e-5, studies, 0.05), metric


@pytest.mark.parametrize("runs", range(2, 11))
def test_at_most_5_percent_of_all_assignments_give_a_false_finding(runs):
    first = abs(np.random.default_rng(runs).standard_cauchy(runs))
    second = first + 0.53  # the worst case: one worker is always behind by the same amount
    findings = [
        excludes_zero(
            compare_arms(runs_of(np.where(coins, first, second), np.where(coins, second, first)))["ate_m"].difference
        )
        for coins in itertools.product([True, False], repeat=runs)
    ]
    assert np.mean(findings) <= 0.05
    assert any(findings) == (runs >= FEWEST_RUNS)


def test_a_real_effect_is_found_despite_a_bias(study, without_report, monkeypatch):
    anonymize_with(monkeypatch, lambda _: 1)
    system = StandInSlam(lambda worker: (8 if worker.frame_changed else 1) * (1.5 if worker.started_first else 1))
    assert sum(study(system).metrics["ate_m"].difference.low > 0 for _ in range(20)) >= 17


def test_the_difference_is_the_median_within_runs_with_the_sign_tests_interval():
    raw = np.array([1, 50, 3, 20, 5, 90, 7, 8, 9, 4.0])
    anonymized = [*(raw[:9] + (-40, 1, 2, 3, 4, 5, 6, 7, 800)), None]
    found = compare_arms(runs_of(raw, anonymized))["ate_m"]
    assert (found.difference.value, found.difference.low, found.difference.high, found.difference.n) == (4, 1, 7, 9)
    assert found.raw.value == 7.5
    assert found.raw_spread == pytest.approx(np.sqrt(np.square(np.subtract.outer(raw, raw)).sum() / 90))


def test_the_command_has_the_same_default_runs():
    assert next(each.default for each in command.params if each.name == "runs") == SlamOptions().runs >= FEWEST_RUNS


@pytest.mark.parametrize(
    ("changed", "runs", "factor", "finding"),
    [
        (0, 2, 1000, "changed none of the 4 frames"),
        (3, 2, 1000, "changed 3 of 4 frames. A finding at 95% needs 6 runs with both trajectory errors"),
        (4, 6, 1000, "changed 4 of 4 frames. Trajectory error is higher on anonymized frames."),
        (4, 6, 0.001, "Trajectory error is lower"),
        (4, 6, 1, "cannot be told from"),
        (4, 2, None, "In run 2, SLAM tracked too few anonymized frames to measure its error."),
    ],
)
def test_the_report_says_what_was_changed_and_what_the_runs_support(
    study, tmp_path, monkeypatch, changed, runs, factor, finding
):
    anonymize_with(monkeypatch, lambda number: number < changed)
    system = StandInSlam(lambda worker: (factor if worker.frame_changed else 1) if factor != 1 else 0)
    study(system, runs=runs)
    out = tmp_path / "out"
    assert finding in (out / "report.html").read_text(encoding="utf-8")
    report = json.loads((out / "report.json").read_text())
    assert (report["format"], report["frames"], report["frames_with_faces"]) == (1, 4, 4)
    assert report["frames_changed"] == changed
    assert (report["metrics"]["ate_m"]["difference"]["low"] is None) == (runs < FEWEST_RUNS)
    assert {path.name for path in out.glob("slam-*")} == {
        f"slam-{arm}.{suffix}" for arm in ("raw", "anonymized") for suffix in ("log", "yaml")
    }
    assert (out / "slam-raw.log").read_text() == "started\n" * runs
