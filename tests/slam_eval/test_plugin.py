"""A SLAM of the user's own, in its worker process."""

import runpy
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from veilwing import InputError, RawFrame, SlamCamera, check_slam
from veilwing.core.camera import CAMERAS
from veilwing.hil.flight.autopilot_imu import AutopilotImu
from veilwing.slam_eval.backends.systems import load_slam

Odometry = runpy.run_path(Path(__file__).parents[2] / "examples/suite/odometry.py")["Odometry"]
MINE = """
import numpy as np

def start(camera):
    def track(time_us, images, imu):
        if time_us == 300:
            return {}["oh"]
        pose = np.eye(4)
        pose[:3, 3] = len(imu), imu[:, 6].sum(), images[1].mean() + camera.imu_from_camera[1][3]
        return pose
    return track
"""


def test_it_gets_each_imu_sample_once_and_its_error_is_reported_with_its_line(tmp_path):
    (tmp_path / "my_slam.py").write_text(MINE)
    system, images = load_slam("my_slam:start", folder=tmp_path), (np.full((376, 672, 3), 9, np.uint8),) * 2
    with closing(system.start(SlamCamera.of(CAMERAS["zed-vga"], 10), tmp_path / "slam.log")) as worker:
        worker.imu.extend(np.array([[time_us, 0, 0, 0, 0, 0, time_us] for time_us in (50, 100, 150, 250)]))
        assert worker.track(RawFrame(100, images)).position == pytest.approx([2, 150, 9 - 0.06])
        assert worker.track(RawFrame(200, images)).position[:2] == pytest.approx([1, 150])
        assert worker.track(RawFrame(300, images)) is None
        assert worker.failure == "crashed after 2 frames (The SLAM my_slam:start failed at line 7: KeyError: 'oh')"
    with pytest.raises(InputError, match="no attribute 'strat'"):
        load_slam("my_slam:strat", folder=tmp_path)


def inverted(camera):
    odometry = Odometry(camera)
    return lambda *frame: np.linalg.inv(odometry(*frame))


@pytest.mark.parametrize(
    ("plugin", "said"),
    [
        (inverted, "has it move by .-0.4"),
        (lambda _: lambda *_: np.eye(4), "has it move by .0.0"),
        (lambda _: lambda *_: np.eye(3), "4x4"),
        (lambda _: lambda *_: np.diag([2, 2, 2, 1]), "a rotation and a translation"),
        (lambda _: lambda *_: None, "only 0 of"),
    ],
)
def test_the_check_passes_the_example_and_names_what_is_wrong_with_others(plugin, said):
    check_slam(Odometry)
    with pytest.raises(AssertionError, match=said):
        check_slam(plugin)


def test_the_autopilots_samples_are_stamped_by_the_least_delay():
    rows, delays_s = [], [0.004, 0.001, 0.009, 0.003]
    convert, axes = AutopilotImu(rows.extend), {"xacc": 1, "yacc": 2, "zacc": 3, "xgyro": 4, "ygyro": 5, "zgyro": 6}
    for number, delay_s in enumerate(delays_s):
        convert(SimpleNamespace(time_usec=20_000 * number, **axes), 100 + 0.02 * number + delay_s)
    assert np.array(rows)[1:].tolist() == [[100_001_000 + 20_000 * number, 1, 2, 3, 4, 5, 6] for number in (1, 2, 3)]
