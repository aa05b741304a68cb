"""What is done to a frame before SLAM gets it: masking people, and correcting the rolling shutter."""

import sys
from contextlib import closing

import cv2
import numpy as np
import pytest

from veilwing.core.frames import RawFrame
from veilwing.slam_eval.backends.masking import without_keypoints
from veilwing.slam_eval.backends.rolling_shutter import RollingShutterCorrector
from veilwing.slam_eval.backends.worker import SlamWorker

WIDTH, HEIGHT, READOUT_S = 672, 376, 0.03
SCENE = cv2.resize(np.random.default_rng(0).integers(256, size=(60, 90), dtype=np.uint8), None, fx=12, fy=12)
BLOCKS = np.random.default_rng(1).integers(256, size=(47, 84), dtype=np.uint8).repeat(8, 0).repeat(8, 1)


def filmed(time_s, velocity, readout_s):
    """The scene as it slides past at a velocity in px/s, each row at its own time."""
    x, y = np.meshgrid(np.arange(WIDTH, dtype=np.float32), np.arange(HEIGHT, dtype=np.float32))
    times = time_s + readout_s * ((y + 0.5) / HEIGHT - 0.5)
    return cv2.remap(SCENE, 200 + x - velocity[0] * times, 170 + y - velocity[1] * times, cv2.INTER_LINEAR)


def difference(a, b):
    return cv2.absdiff(a, b)[10:-10, 10:-10].mean()


@pytest.mark.parametrize("velocity", [(250, 0), (-120, 150), (0, -200)])
def test_a_corrected_frame_is_what_a_global_shutter_takes(velocity):
    correct = RollingShutterCorrector(READOUT_S)
    first, second = (filmed(time_s, velocity, READOUT_S) for time_s in (0, 0.1))
    correct(0, [first, first])
    left, right = correct(100_000, [second, second])
    truth = filmed(0.1, velocity, 0)
    assert difference(left, truth) < difference(second, truth) / 5
    assert np.array_equal(left, right)


@pytest.mark.parametrize(
    ("readout_s", "time_us", "first"),
    [(0, 100_000, None), (READOUT_S, 2_000_000, None), (READOUT_S, 0, None), (READOUT_S, 100_000, 0)],
    ids=["global shutter", "after a gap", "same stamp", "after a blank frame"],
)
def test_without_a_measure_of_motion_a_frame_is_unchanged(readout_s, time_us, first):
    correct, second = RollingShutterCorrector(readout_s), filmed(0.1, (250, 0), READOUT_S)
    correct(0, [filmed(0, (250, 0), READOUT_S) if first is None else np.full_like(second, first)])
    assert np.array_equal(correct(time_us, [second])[0], second)


def test_a_degenerate_fit_leaves_the_frame_unchanged(monkeypatch):
    onto_a_line = np.array([[1.0, 0, 0], [0, 0, 50], [0, 0, 1]])
    monkeypatch.setattr(cv2, "findHomography", lambda before, *_: (onto_a_line, np.ones(len(before))))
    correct, second = RollingShutterCorrector(READOUT_S), filmed(0.1, (250, 0), READOUT_S)
    correct(0, [filmed(0, (250, 0), READOUT_S)])
    assert np.array_equal(correct(100_000, [second])[0], second)


def test_a_mask_removes_its_corners_and_changes_nothing_far_from_it():
    square = np.array([(200, 100), (400, 100), (400, 500), (200, 500)])
    masked = without_keypoints(cv2.GaussianBlur(BLOCKS, (3, 3), 0), [square, square + 30])
    fast = cv2.FastFeatureDetector.create(7)  # ORB-SLAM's lowest threshold
    x, y = np.array([each.pt for each in fast.detect(masked)]).T
    assert not ((x > 215) & (x < 385) & (y > 115)).any()
    assert np.array_equal(masked[:, :170], cv2.GaussianBlur(BLOCKS, (3, 3), 0)[:, :170])
    assert (x < 170).sum() > 100


def test_a_worker_sends_slam_the_masked_image(tmp_path):
    program = (
        "import os, sys; os.write(0, b'VWS1'); open('sent', 'wb').write(sys.stdin.buffer.read(16 + 2 * 672 * 376))"
    )
    frame = RawFrame(0, (cv2.cvtColor(BLOCKS, cv2.COLOR_GRAY2BGR),) * 2)
    with closing(SlamWorker([sys.executable, "-c", program], tmp_path / "log")) as worker:
        worker.track(frame, people=[np.array([(0, 0), (300, 0), (300, 400), (0, 400)])])
    left, right = np.fromfile(tmp_path / "sent", np.uint8, offset=16).reshape(2, HEIGHT, WIDTH)
    assert left[:, :250].std() < BLOCKS.std() / 4
    assert np.array_equal(left[:, 350:], BLOCKS[:, 350:]) and np.array_equal(right, BLOCKS)
