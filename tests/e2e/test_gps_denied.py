"""Flying on SLAM's pose alone."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from veilwing import InputError, RunOptions, load_scenario, run
from veilwing.core.camera import CAMERAS
from veilwing.core.pose import Pose
from veilwing.core.px4 import vision_parameters
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.flight.odometry import Odometry
from veilwing.hil.flight.pilot import Pilot
from veilwing.hil.flight.plan import FlightPlan, Hover, Land, Takeoff
from veilwing.sim.vehicle.drone import Drone, built_in_autopilot

EYE = CAMERAS["zed-vga"].eyes[0]


@pytest.fixture(params=["builtin", pytest.param("px4", marks=pytest.mark.xdist_group("px4's ports"))])
def autopilot(request):
    if request.param == "px4":
        request.getfixturevalue("real_px4")
    return request.param


@pytest.mark.long
def test_it_flies_on_the_pose_from_anonymized_frames(veilwing, autopilot, tmp_path):
    done = veilwing("run", "gps-denied", "--autopilot", autopilot, "--out", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    path = np.loadtxt(tmp_path / "trajectory-truth.tum")[:, 1:4]
    heights = path[0, 2] - path[:, 2]
    assert np.ptp(path[:, :2], axis=0) == pytest.approx([1.2, 1.6], abs=0.25)
    assert np.median(heights[heights > 1]) == pytest.approx(1.45, abs=0.1)
    assert heights.max() < 1.8  # the climb overshoots


@pytest.mark.long
def test_blank_frames_end_in_the_failsafe_and_the_report_says_why(veilwing, autopilot, tmp_path):
    done = veilwing("run", "gps-denied", "--autopilot", autopilot, "--anonymizer", "blank", "--out", tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert "failsafe took over" in report["problems"][0]
    assert "kept 0% of its keypoints. It tracked the raw frame" in report["problems"][1]
    assert not any("crashed" in problem for problem in report["problems"])
    assert (report["criteria"][0]["metric"], report["criteria"][0]["passed"]) == ("flight_completed", False)
    assert np.loadtxt(tmp_path / "trajectory-truth.tum")[-1, 3] > -0.2  # it came down


@pytest.mark.parametrize("last_error_m", [-0.4, 0.4])
@pytest.mark.long
def test_a_blind_landing_ends_even_if_the_last_pose_was_wrong(last_error_m):
    autopilot, link = built_in_autopilot(vision_parameters(0))
    drone = Drone(autopilot, np.random.default_rng(0), gps=False)
    pilot = Pilot(MavlinkClient(link), FlightPlan([Takeoff(1.5), Hover(20), Land()]), vision_delay_us=0)
    while not pilot.done:
        drone.step()
        pilot.tick(drone.time_us)
        if drone.time_us % 100_000 == 0 and drone.time_us <= 12_000_000:
            error = (0, 0, last_error_m * (drone.time_us == 12_000_000))
            pilot._client.send_odometry(drone.time_us, Pose(drone.vehicle.position + error, drone.vehicle.rotation))
    assert "failsafe took over" in pilot.failure
    assert drone.vehicle.position[2] == pytest.approx(0, abs=0.01)


@pytest.mark.long
def test_without_a_first_pose_it_never_arms(tmp_path, monkeypatch):
    (tmp_path / "blind.py").write_text("def black(seed):\n    return lambda frame: [0 * each for each in frame.images]")
    monkeypatch.syspath_prepend(tmp_path)
    result = run(load_scenario("gps-denied"), tmp_path, RunOptions(anonymizer="blind:black"))
    assert not result.passed
    assert result.problems[0].startswith("It never armed")
    assert result.metrics["flight_error_m"].value is None


def test_too_slow_a_camera_is_refused():
    with pytest.raises(InputError, match="Without GPS"):
        replace(load_scenario("gps-denied"), camera_hz=4)


def test_the_eyes_pose_in_slams_map_becomes_the_bodys():
    body = Pose(np.array([1, 2, -3.0]), Rotation.from_euler("z", 0.7).as_matrix())
    assert Odometry(EYE).body(0, EYE.inverse() @ body @ EYE).matrix() == pytest.approx(body.matrix())


@pytest.mark.parametrize(
    ("seconds", "metres", "radians"), [(0.1, 1, 0), (0.1, 0, 1), (1.5, 0, 0), (0.7, 1.3, 0), (0.7, 0, 1)]
)
def test_no_pose_is_passed_on_once_slam_may_have_started_a_new_map(seconds, metres, radians):
    odometry, moved = Odometry(EYE), Pose(np.array([metres, 0, 0]), Rotation.from_euler("y", radians).as_matrix())
    assert odometry.body(0, moved) and odometry.body(100_000, None) is None and odometry.body(200_000, moved)
    for later in (0, 0.1):
        assert odometry.body(round(1e6 * (0.2 + seconds + later)), Pose(np.zeros(3), np.eye(3))) is None


def test_poses_are_taken_again_after_a_short_loss_in_the_same_map():
    odometry = Odometry(EYE)
    assert odometry.body(0, Pose(np.array([1.3, 0, 0]), np.eye(3)))
    assert odometry.body(700_000, Pose(np.array([0.3, 0, 0]), np.eye(3)))


def test_quaternions_agree_with_scipy():
    for turn in [*Rotation.random(50, np.random.default_rng(0)), Rotation.identity(), Rotation.from_euler("z", np.pi)]:
        theirs = np.roll(turn.as_quat(), 1)
        assert abs(Pose(np.zeros(3), turn.as_matrix()).quaternion @ theirs) == pytest.approx(1)
        assert Pose.of((0, 0, 0), -theirs).rotation == pytest.approx(turn.as_matrix(), abs=1e-7)
