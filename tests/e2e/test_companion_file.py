"""`--config` and `--computer`: a simulated run of the companion's own file, on a simulated computer."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from veilwing import InputError, Latency, RunOptions, SkippedFrames, load_scenario, replay, run
from veilwing.hil.config import load_config
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.runner.onboard_setup import require_no_camera_settings, slam_camera, with_companions_camera
from veilwing.scenarios.runner.run_spec import RunSpec

CAMERA = '[camera]\nsource = "/dev/video0"\nfocal_px = 350\nrate_hz = 4\npitch_deg = 5\nlatency_s = 0.05\n'


@pytest.fixture
def computer(tmp_path):
    """Detection takes 500 ms, and SLAM 100 ms."""
    stages = {"detect": {"fixed_ms": 500}, "cover": {}, "slam": {"fixed_ms": 100}}
    profile = {"format": 1, "computer": "a <slow> one", "anonymizer": "semantic", "slam": "", "stages": stages}
    (tmp_path / "slow.json").write_text(json.dumps(profile))
    return tmp_path / "slow.json"


@pytest.mark.long
def test_a_slow_computer_skips_frames_and_a_replay_does_the_same(short_script, computer, tmp_path, check_page):
    (tmp_path / "onboard.toml").write_text(f'{CAMERA}[anonymizer]\nprovider = "tensorrt"')
    scenario = replace(load_scenario(short_script), expect=[SkippedFrames(at_most=0.1), Latency(at_most=1000)])
    options = RunOptions(config=tmp_path / "onboard.toml", computer=computer)
    flown = run(scenario, tmp_path / "flown", replace(options, record=True))
    assert flown.rig["camera"] == "zed-vga at 4 Hz, camera_pitch 5"
    assert flown.rig["config"] == "onboard.toml, without camera.focal_px"
    assert flown.failed_metrics == ["skipped_frame_rate"]
    assert flown.metrics["skipped_frame_rate"].value == pytest.approx(0.5, abs=0.1)  # the first and last count
    assert 600 <= flown.metrics["latency_ms"].value <= 850
    assert flown.metrics["exposed_face_rate"].n > 5 and flown.metrics["exposed_face_rate"].value < 0.1
    check_page(tmp_path / "flown/report.html", "simulated for a <slow> one")
    again = replay(tmp_path / "flown", tmp_path / "again", options)
    for name in ("skipped_frame_rate", "latency_ms", "exposed_face_rate", "keypoint_retention"):
        assert again.metrics[name] == flown.metrics[name]


@pytest.mark.parametrize(
    ("toml", "options", "said"),
    [
        ("", {"anonymizer": "blur"}, "Leave out --anonymizer"),
        ('[slam]\nsystem = "none"', {}, "needs a .slam. system"),
        ('[camera]\nsource = "/dev/video0"', {}, "a stereo camera"),
        (f"{CAMERA}size = [640, 240]", {}, r"none of \[640, 240\]"),
        ('[anonymizer]\nmethod = "proxy"', {"computer": True}, "costs of semantic, and this run flies proxy"),
    ],
)
def test_what_cannot_be_flown_as_the_file_says_is_refused(short_script, computer, tmp_path, toml, options, said):
    (tmp_path / "onboard.toml").write_text(toml)
    options = options | {"computer": computer if "computer" in options else None}
    with pytest.raises(InputError, match=said):
        run(short_script, tmp_path / "out", RunOptions(config=tmp_path / "onboard.toml", **options))


def test_a_default_that_is_typed_beside_the_file_is_not_ignored(veilwing, tmp_path):
    (tmp_path / "a.toml").write_text('[anonymizer]\nmethod = "blur"')
    done = veilwing("run", "desk", "--config", tmp_path / "a.toml", "--anonymizer", "semantic")
    assert (done.returncode, "Leave out --anonymizer" in done.stderr) == (2, True)


def test_the_twin_flies_the_files_calibration(tmp_path):
    lens = "camera_model: pinhole, intrinsics: [400, 400, 376, 240], distortion_model: radtan, resolution: [752, 480]"
    apart = [[1, 0, 0, -0.11], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    camera = f"{lens}, distortion_coeffs: [-0.28, 0.07, 0, 0]"
    (tmp_path / "chain.yaml").write_text(f"cam0: {{{camera}}}\ncam1: {{{camera}, T_cn_cnm1: {apart}}}")
    (tmp_path / "a.toml").write_text('[camera]\nsource = "/dev/video0"\nsize = [1504, 480]\ncalibration = "chain.yaml"')
    stereo = with_companions_camera(load_scenario("desk"), load_config(tmp_path / "a.toml")).stereo
    assert (stereo.width, stereo.height, stereo.focal_px, stereo.baseline_m) == (752, 480, 400, 0.11)
    with pytest.raises(InputError, match="is for images of 752x480, and zed-vga takes 672x376"):
        replace(load_scenario("desk"), camera="zed-vga", calibration=tmp_path / "chain.yaml")


@pytest.mark.parametrize(
    ("toml", "simulated_s", "corrected_s"),
    [("", 1 / 60, 1 / 60), (CAMERA, 0.01, 0), (f"{CAMERA}readout_ms = 4", 0.004, 0.004)],
)
def test_slam_corrects_the_readout_time_that_the_companion_would(tmp_path, toml, simulated_s, corrected_s):
    (tmp_path / "a.toml").write_text(toml)
    config = load_config(tmp_path / "a.toml")
    scenario = with_companions_camera(load_scenario("desk"), config)
    with closing(TwinRig(scenario, 0)) as rig:
        told = slam_camera(RunSpec.of(scenario, 0, rig, False), config)
    assert (scenario.sensor.readout_s, told.readout_s) == (simulated_s, corrected_s)


def test_the_file_decides_the_position_source_and_a_real_cameras_settings(tmp_path):
    (tmp_path / "a.toml").write_text('[camera]\nrate_hz = 30\n[autopilot]\nposition = "slam"')
    flown = with_companions_camera(load_scenario("lab-walk"), load_config(tmp_path / "a.toml"))
    assert (flown.gps, flown.camera, flown.camera_hz) == (False, "zed-720", 10)
    (tmp_path / "a.toml").write_text(CAMERA)
    with pytest.raises(InputError, match="Leave out --set camera_hz"):
        require_no_camera_settings(["light=2", "camera_hz = 3"], load_config(tmp_path / "a.toml"))
