"""The onboard pipeline under both drivers, and the simulated computer."""

import json
import threading
from contextlib import closing, contextmanager
from queue import Queue
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from veilwing import AnonymizerConfig, InputError, RawFrame, load_anonymizer
from veilwing.anonymizer.detection.boxes import centre_of
from veilwing.anonymizer.imaging.raster import polygons_mask
from veilwing.anonymizer.pipeline import Anonymized
from veilwing.core.camera import CAMERAS
from veilwing.core.clock import FramePacer, WallClock, Workload
from veilwing.core.frames import AnonymizedFrame
from veilwing.core.thread_group import ThreadGroup
from veilwing.hil.perception.computer import ComputerProfile, SimulatedClock, StageCost, load_profile
from veilwing.hil.perception.drivers import SimulatedDriver, run_in_real_time
from veilwing.hil.perception.pipeline import OnboardPipeline
from veilwing.hil.perception.profiling import Timing, fit_slowdown, fit_stage_cost
from veilwing.hil.perception.synthetic_scene import SyntheticScene

PERIOD_US = 100_000


@pytest.fixture(scope="module")
def frames():
    scene = SyntheticScene(CAMERAS["zed-vga"], 3)
    return [scene.frame(number * PERIOD_US) for number in range(8)]


@pytest.fixture(scope="module")
def anonymizer():
    return load_anonymizer(AnonymizerConfig(provider="cpu"))


def simulate(anonymizer, frames, budget_s=np.inf, worker=None, seed=0, slowdowns=(), **costs):
    """Each frame's output with the time at which it came, by the frame's number."""
    clock, outputs = SimulatedClock(ComputerProfile(1, "", "", "", costs, *slowdowns), seed), {}
    pipeline = OnboardPipeline(anonymizer, clock, budget_s=budget_s)
    pipeline.on_output = lambda stamp, output: outputs.update({stamp.time_us // PERIOD_US: (output, clock.now_us())})
    pipeline.begin(None, 7, 0.12)
    pipeline.slam.worker = worker
    driver = SimulatedDriver(pipeline, clock)
    for frame in frames:
        driver.submit(frame, frame.time_us)
    driver.advance()
    return dict(sorted(outputs.items()))


@pytest.mark.parametrize(("method", "masked"), [("blur", 3), ("none", 0)])
def test_slam_is_told_where_people_are_except_in_the_control(frames, method, masked):
    worker = Mock()
    anonymizer = load_anonymizer(AnonymizerConfig(method=method, provider="cpu"))
    simulate(anonymizer, frames[:1], worker=worker)
    image = frames[0].images[0]
    mask = polygons_mask(worker.track.call_args.kwargs["people"], image.shape)
    centres = [centre_of(face.box).astype(int) for face in anonymizer.detector(image) if face.score > 0.6]
    assert (len(centres), sum(mask[y, x] for x, y in centres)) == (3, masked)


class PassThrough:
    """An anonymizer that only takes time."""

    def start(self, seed, baseline_m, budget):
        def anonymize(raw):
            with budget.clock.running(Workload("detect")):
                return Anonymized(AnonymizedFrame(raw.time_us, raw.images), [], 0, 0)

        return anonymize


def blank_frames(count):
    return [RawFrame(number * PERIOD_US, (np.zeros((2, 2, 3)),)) for number in range(count)]


@pytest.mark.parametrize(
    ("detect_ms", "taken"), [(0, range(8)), (230, [0, 2, 4, 6, 7])], ids=["keeps up", "overloaded"]
)
def test_both_drivers_make_the_same_frames_of_one_stream(anonymizer, frames, detect_ms, taken):
    simulated = simulate(anonymizer, frames, detect=StageCost(detect_ms))
    detecting, may_finish, outputs = threading.Semaphore(0), threading.Semaphore(0), Queue()

    class GatedClock(WallClock):
        """Holds each detection until the test has sent the frames that would arrive meanwhile."""

        @contextmanager
        def running(self, workload):
            yield
            if workload.stage == "detect":
                detecting.release()
                assert may_finish.acquire(timeout=60)

    pipeline = OnboardPipeline(anonymizer, GatedClock())
    pipeline.on_output = lambda stamp, output: outputs.put((stamp.time_us // PERIOD_US, output))
    pipeline.begin(None, 7, 0.12)
    with closing(ThreadGroup()) as threads:
        run_in_real_time(pipeline, threads)
        sent = 0
        for job in range(len(taken) + 1):
            arrived = min(job * detect_ms * 1000 // PERIOD_US + 1 if detect_ms else job + 1, len(frames))
            for frame in frames[sent:arrived]:
                pipeline.submit(frame, frame.time_us)
            sent = arrived
            if job:
                may_finish.release()
            assert job == len(taken) or detecting.acquire(timeout=60)
        real = dict(outputs.get(timeout=60) for _ in frames)
    assert [number for number in sorted(real) if not real[number].skipped] == list(taken)
    for number, (output, _) in simulated.items():
        assert output.skipped == real[number].skipped
        if not output.skipped:
            assert np.array_equal(output.anonymized.frame.images, real[number].anonymized.frame.images)
            assert not np.array_equal(output.anonymized.frame.images, frames[number].images)


@pytest.mark.parametrize("cost_ms", [40, 150, 400])
def test_a_stage_takes_as_many_frames_as_its_cost_allows(cost_ms):
    outputs = simulate(PassThrough(), blank_frames(300), detect=StageCost(cost_ms))
    latencies_ms = [(at - number * PERIOD_US) / 1000 for number, (each, at) in outputs.items() if not each.skipped]
    assert len(outputs) == 300
    assert len(latencies_ms) / 300 == pytest.approx(min(1, 100 / cost_ms), abs=0.01)
    assert cost_ms <= min(latencies_ms) and max(latencies_ms[:-1]) <= cost_ms + 100


def test_frames_that_slam_is_too_busy_for_still_come_out():
    worker = SimpleNamespace(track=lambda _, people: "a pose")
    outputs = [
        each for each, _ in simulate(PassThrough(), blank_frames(100), worker=worker, slam=StageCost(250)).values()
    ]
    assert sum(bool(each.anonymized) for each in outputs) == 100
    assert sum(bool(each.pose) for each in outputs) == pytest.approx(40, abs=1)


@pytest.mark.parametrize("slowdowns", [(2, 2), (4 / 3, 4)], ids=["equal priority", "slam is niced"])
@pytest.mark.parametrize(("detect_ms", "slam_ms"), [(70, 60), (150, 40), (60, 200)])
def test_one_overloaded_core_does_a_second_of_work_each_second(slowdowns, detect_ms, slam_ms):
    costs, worker = (
        {"detect": StageCost(detect_ms), "slam": StageCost(slam_ms)},
        SimpleNamespace(track=lambda _, people: 1),
    )
    outputs = simulate(PassThrough(), blank_frames(300), worker=worker, slowdowns=slowdowns, **costs).values()
    work_ms = sum(detect_ms * bool(each.anonymized) + slam_ms * bool(each.pose) for each, _ in outputs)
    assert work_ms == pytest.approx(max(at for _, at in outputs) / 1000, rel=0.01)


def test_stages_that_never_meet_are_not_slowed_down():
    costs, worker = {"detect": StageCost(50), "slam": StageCost(40)}, SimpleNamespace(track=lambda _, people: 1)
    outputs = simulate(PassThrough(), blank_frames(9), worker=worker, slowdowns=(2, 2), **costs)
    assert {at - number * PERIOD_US for number, (_, at) in outputs.items()} == {90_000}


def test_a_slowdown_is_measured_over_the_time_that_was_shared():
    detect, slam = Timing(Workload("detect"), 0, 160), Timing(Workload("slam"), 40, 220)  # they share 120 ms
    costs = {"detect": StageCost(40 + 120 / 1.5), "slam": StageCost(120 / 3 + 60)}
    assert (fit_slowdown([detect], [slam], costs), fit_slowdown([slam], [detect], costs)) == (1.5, 3)
    assert fit_slowdown([detect], [], costs) == 1


def test_the_budget_goes_to_the_largest_faces(anonymizer, frames):
    def painted(budget_s):
        [(output, _)] = simulate(anonymizer, frames[:1], budget_s, detect=StageCost(50), read=StageCost(10)).values()
        faces = sorted(output.anonymized.faces[0], key=lambda face: face.box[1] - face.box[3])
        return [face.surrogate.paintings > 0 for face in faces if face.paintable]

    assert painted(1) == [True] * 3
    assert painted(0.08) == [True, True, False]  # 15 ms for each eye
    assert painted(0.05) == [False] * 3


def test_a_seed_decides_the_spread_around_the_mean_cost():
    def times(seed):
        outputs = simulate(PassThrough(), blank_frames(2000), seed=seed, detect=StageCost(10, spread=0.4))
        return [at - number * PERIOD_US for number, (_, at) in outputs.items()]

    assert times(1) == times(1) != times(2)
    assert np.mean(times(1)) == pytest.approx(10_000, rel=0.03)
    assert np.std(np.log(times(1))) == pytest.approx(0.4, rel=0.05)


def test_the_fit_recovers_known_costs_and_none_is_negative():
    rng = np.random.default_rng(0)
    workloads = [Workload("", rng.choice([0.5, 1.8]), int(rng.integers(12))) for _ in range(2000)]
    cost = fit_stage_cost([(w, (8 + 30 * w.megapixels + 2 * w.faces) * rng.lognormal(0, 0.1)) for w in workloads])
    assert (cost.fixed_ms, cost.per_megapixel_ms, cost.per_face_ms, cost.spread) == pytest.approx((8, 30, 2, 0.1), 0.06)
    assert fit_stage_cost([(w, 50 - w.faces) for w in workloads]).per_face_ms == 0


@pytest.mark.parametrize(
    ("change", "said"),
    [({"format": 2}, "later release"), ({"stages": {"detect": {"fixed_ms": -1}}}, "fixed_ms"), ({"slam": 1}, "slam")],
)
def test_a_profile_is_read_as_windows_saves_it_and_a_bad_one_is_explained(tmp_path, change, said):
    good = {"format": 1, "computer": "é", "anonymizer": "", "slam": "", "stages": {"detect": {"fixed_ms": 5}}}
    (tmp_path / "a.json").write_text(json.dumps(good, indent=1, ensure_ascii=False), "utf-8-sig", newline="\r\n")
    assert load_profile(tmp_path / "a.json") == ComputerProfile(1, "é", "", "", {"detect": StageCost(5)})
    (tmp_path / "a.json").write_text(json.dumps(good | change))
    with pytest.raises(InputError, match=said):
        load_profile(tmp_path / "a.json")


def test_a_pacer_keeps_its_rate_and_does_not_burst_after_a_stall():
    pacer = FramePacer(15)
    times = [time for time in range(1000, 10_001_000, 4000) if pacer.take(time)]
    assert len(times) == 150 and np.abs(np.array(times) - 1000 - np.arange(150) * 1e6 / 15).max() <= 4000
    later = [time for time in range(12_000_000, 13_000_000, 4000) if pacer.take(time)]
    assert np.diff(later).min() >= 1e6 / 30
