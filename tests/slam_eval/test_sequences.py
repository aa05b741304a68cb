"""`veilwing slam`: the three layouts, alignment, and real SLAM on them."""

import json
import shutil
from contextlib import closing
from dataclasses import astuple

import cv2
import numpy as np
import pytest
from evo.core.geometry import umeyama_alignment
from support.sequences import (
    BEND,
    DOT,
    posed,
    write,
    write_dotted_kitti,
    write_euroc,
    write_kitti,
    write_tum,
)

from veilwing import InputError, SlamOptions, study_slam, worlds
from veilwing.core.camera import CAMERAS
from veilwing.core.pose import Pose
from veilwing.sim.sensors.camera import StereoRig
from veilwing.slam_eval.datasets.layouts import read_sequence
from veilwing.slam_eval.metrics.trajectory import align, rotation_error_deg


@pytest.mark.parametrize(
    ("make", "sensor"),
    [(write_euroc, "stereo"), (write_euroc, "mono"), (write_dotted_kitti, "stereo"), (write_tum, "rgbd")],
)
def test_a_point_is_seen_where_the_lens_and_the_true_pose_put_it(tmp_path, make, sensor):
    recording = read_sequence(make(tmp_path), sensor, (460, 455, 365, 250, *BEND) if make is write_tum else None)
    (fx, fy, cx, cy, *_), frames = astuple(recording.camera.intrinsics), list(recording.frames())
    assert len(frames) == 2
    for frame, depth in frames:
        x, y, z = recording.truth[frame.time_us].inverse().apply(DOT)
        assert len(frame.images) == 1 + (sensor == "stereo")
        for eye, image in enumerate(frame.images):
            mass = cv2.moments(image[..., 0])
            expected = fx * (x - eye * recording.camera.baseline_m) / z + cx, fy * y / z + cy
            assert (mass["m10"] / mass["m00"], mass["m01"] / mass["m00"]) == pytest.approx(expected, abs=0.2)
        assert depth is None if sensor != "rgbd" else depth[240, 376] == 2.5


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("mav0/cam0/data.csv", "1,a.png\n2\n", "line 2: 2 values are needed"),
        ("mav0/cam0/data.csv", "x,a.png\n", "not a number"),
        ("mav0/state_groundtruth_estimate0/data.csv", "1,0,0,0,0,0,0,0", "quaternion that is all zeros"),
        ("mav0/cam1/sensor.yaml", "T_BS: 3", "not a EuRoC camera file"),
        ("mav0/cam1/data/1403636579813555584.png", "", "cannot be read as a picture"),
        ("mav0/cam1/data/1403636579813555584.png", np.zeros((9, 9), np.uint8), "is not 752x480"),
    ],
)
def test_a_broken_sequence_is_explained(tmp_path, name, content, said):
    write(write_euroc(tmp_path) / name, content)
    with pytest.raises(InputError, match=said):
        list(read_sequence(tmp_path).frames())


def test_what_a_folder_cannot_give_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has no rgb\.txt"):
        read_sequence(tmp_path)
    with pytest.raises(InputError, match="--lens"):
        read_sequence(write_tum(tmp_path))
    with pytest.raises(InputError, match="A lens is"):
        read_sequence(tmp_path, lens=(460, np.nan, 365, 250))
    with pytest.raises(InputError, match="rgbd or mono, not as stereo"):
        read_sequence(tmp_path, "stereo")


def tracks(path, scale=1.0):
    """A true track along `path`, and the same in another frame with 1 cm of noise on each axis."""
    rng, elsewhere = np.random.default_rng(0), posed((3, 1, 2), (1, -0.5, 2))
    truth = {n: posed(place, (0, 0.01 * n, 0)) for n, place in enumerate(path)}
    return {
        n: elsewhere @ Pose(scale * (p.position + rng.normal(0, 0.01, 3)), p.rotation) for n, p in truth.items()
    }, truth


def test_alignment_with_scale_agrees_with_evo():
    estimate, truth = tracks(np.random.default_rng(1).normal(size=(80, 3)), 0.3)
    ours, true = (np.array([pose.position for pose in each.values()]).T for each in (estimate, truth))
    rotation, shift, scale = umeyama_alignment(ours, true, True)
    expected = np.sqrt(np.square(scale * rotation @ ours + shift[:, None] - true).sum(axis=0).mean())
    assert align(estimate, truth, with_scale=True).ate_m == pytest.approx(expected)


@pytest.mark.parametrize("length", [5, 0], ids=["line", "hover"])
def test_a_path_that_leaves_the_rotation_open_still_has_its_errors(length):
    estimate, truth = tracks(np.linspace((0, 0, 0), (length, 0, 0), 200))
    assert align(estimate, truth).ate_m == pytest.approx(0.01 * np.sqrt(3), rel=0.1)
    assert rotation_error_deg(estimate, truth) == pytest.approx(0, abs=1e-4)
    assert (align(estimate, truth, with_scale=True).ate_m is None) == (length == 0)  # a scale of 0 would fit


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """Half a metre sideways through the lab, in KITTI's layout."""
    camera = CAMERAS["zed-vga"]
    with closing(StereoRig(camera, worlds.lab(), np.random.default_rng(0))) as stereo:
        shots = [stereo.capture(posed((4, 0.03 * n, -1.2)), []) for n in range(20)]
    lens = np.array([[350, 0, camera.centre[0]], [0, 350, camera.centre[1]], [0, 0, 1]])
    poses, pairs = [shot[0].pose for shot in shots], [[view.image for view in shot] for shot in shots]
    return write_kitti(tmp_path_factory.mktemp("kitti"), lens, (0, 0.12), poses, pairs)


@pytest.mark.parametrize("sensor", ["stereo", "mono"])
@pytest.mark.parametrize("slam", ["orbslam3", "orbslam2"])
@pytest.mark.long
def test_slam_follows_a_straight_line(request, rendered, tmp_path, slam, sensor):
    if slam == "orbslam2":
        request.getfixturevalue("real_orbslam2")
    result = study_slam(rendered, tmp_path, SlamOptions(runs=2, slam=slam, sensor=sensor, method="none"))
    assert result.metrics["tracked_rate"].anonymized.value > (0.9 if sensor == "stereo" else 0.3)
    assert 0 < result.metrics["ate_m"].anonymized.value < 0.03


@pytest.mark.long
def test_real_rgbd_frames_are_tracked_from_the_command_line(veilwing, data, tmp_path, check_page):
    folder = shutil.copytree(data / "tum_fr1_rpy", tmp_path / "<i>é", copy_function=shutil.copyfile)
    (folder / "rgb.txt").write_text("".join((folder / "rgb.txt").read_text().splitlines(True)[:23]))
    done = veilwing("slam", folder, "--runs", 2, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    metrics = json.loads((tmp_path / "out/report.json").read_text())["metrics"]
    assert 0 < metrics["ate_m"]["raw"]["value"] < 0.05
    assert metrics["rotation_error_deg"]["raw"]["value"] < 3
    assert metrics["keypoint_retention"]["anonymized"]["value"] > 0.9  # nobody is in view
    check_page(tmp_path / "out/report.html", "<i>é")


def test_a_folder_that_is_no_orbslam2_build_is_refused(veilwing, rendered, tmp_path):
    done = veilwing("slam", rendered, "--slam", "orbslam2", "--orbslam2", tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "has no include/System.h" in done.stderr
