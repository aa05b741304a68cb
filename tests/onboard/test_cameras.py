import threading
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from veilwing.core.errors import InputError, RigError
from veilwing.core.frames import RawFrame
from veilwing.hil.cameras import feed, gstreamer
from veilwing.hil.cameras.layout import camera_layout
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.hil.cameras.sources import camera_frames
from veilwing.hil.config import CameraConfig

LENSES = {"LEFT": (349.9, 350.2, 323.7, 195.3, -0.172, 0.026), "RIGHT": (351.0, 350.8, 345.1, 184.2, -0.175, 0.028)}
TURN = (-0.0066, 0.0047, 0.0058)
CALIBRATION = "".join(
    f"[{side}_CAM_VGA]\n"
    + "".join(f"{key}={value}\n" for key, value in zip(("fx", "fy", "cx", "cy", "k1", "k2"), lens))
    for side, lens in LENSES.items()
) + "\n[STEREO]\nBaseLine=120.4\nRX_VGA={}\nCV_VGA={}\nRZ_VGA={}\n".format(*TURN)
needs_gstreamer = pytest.mark.skipif(
    not any(Path("/usr/lib").glob("*/gstreamer-1.0/libgstvideotestsrc.so")), reason="needs GStreamer's base plugins"
)


def photograph(point, fisheye):
    """What such a ZED gives for one bright spot, in the left lens's frame."""
    eyes = []
    for (fx, fy, cx, cy, *bend), turn, shift in zip(LENSES.values(), (np.zeros(3), np.array(TURN)), (0, -0.1204)):
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
        seen = project(np.array([[point]]), turn, np.array([shift, 0, 0.0]), matrix, np.array([*bend, 0, 0]))
        x, y = seen[0].ravel()
        eyes.append(np.exp(-((np.arange(672) - x) ** 2 + (np.arange(376)[:, None] - y) ** 2) / 8))
    return np.dstack([(255 * np.hstack(eyes)).round().astype(np.uint8)] * 3)


def spot(eye):
    moments = cv2.moments(eye[..., 0])
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def camchain(swapped=False, model="radtan"):
    """The same camera as Kalibr writes it, with the header that OpenVINS adds and a number that YAML takes for text."""
    transform = np.block([[cv2.Rodrigues(np.array(TURN))[0], np.array([[-0.1204], [0], [0]])], [0, 0, 0, 1]])
    text = "# our drone\n%YAML:1.0 # for OpenCV\n"
    for number, lens in enumerate(list(LENSES.values())[:: -1 if swapped else 1]):
        text += (
            f"cam{number}:\n  camera_model: pinhole\n  intrinsics: {list(lens[:4])}\n  distortion_model: {model}\n"
            f"  distortion_coeffs: [{lens[4]}, {lens[5]}, 0, 1e-09]\n  resolution: [672, 376]\n  rostopic: /cam\n"
        )
    return text + f"  T_cn_cnm1: {(np.linalg.inv(transform) if swapped else transform).tolist()}\n"


@pytest.mark.parametrize("point", [(0.0, 0.0, 1.0), (-1.2, 0.7, 2.0), (0.9, -0.5, 1.4)])
@pytest.mark.parametrize(
    ("name", "text", "fisheye"),
    [
        ("SN1.conf", CALIBRATION, False),
        ("camchain.yaml", camchain(), False),
        ("right-first.YML", camchain(swapped=True), False),
        ("fisheye.yaml", camchain(model="equidistant"), True),
    ],
    ids=["zed", "kalibr", "right-first", "fisheye"],
)
def test_a_pair_is_rectified_so_that_rows_agree_and_disparity_gives_depth(tmp_path, point, name, text, fisheye):
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    picture = photograph(point, fisheye)
    layout = camera_layout(CameraConfig("/dev/video0", calibration=tmp_path / name), picture)
    rectifier = Rectifier(layout.calibration)
    left, right = map(spot, rectifier(RawFrame(0, layout.eyes(picture))).images)
    pinhole = layout.stereo.intrinsics
    focal, centre = pinhole.fx, (pinhole.cx, pinhole.cy)
    assert left[1] == pytest.approx(right[1], abs=0.1)
    found = np.array([*(left - centre), focal]) * layout.stereo.baseline_m / (left[0] - right[0])
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(point), rel=0.01)
    white = rectifier(RawFrame(0, layout.eyes(np.full_like(picture, 255))))
    assert np.min(white.images) > 240  # no black border


@pytest.mark.parametrize(
    ("name", "text", "size", "cause"),
    [
        ("SN1.conf", CALIBRATION, (720, 2560), "no 'LEFT_CAM_HD'"),
        ("SN1.conf", CALIBRATION, (480, 640), "no eyes of"),
        ("SN1.conf", "<html>", (376, 1344), "not a ZED"),
        ("SN1.conf", CALIBRATION.replace("120.4", "0.1204"), (376, 1344), "baseline is 0.0001204 m"),
        ("SN1.conf", CALIBRATION.replace("349.9", "nan"), (376, 1344), "focal lengths"),
        ("SN1.conf", CALIBRATION.replace("323.7", "1323.7"), (376, 1344), "less than half of their view"),
        ("a.yaml", camchain(), (720, 2560), r"for pictures of size \[1344, 376\]"),
        ("a.yaml", camchain().partition("cam1")[0], (376, 1344), "two cameras.*cam1"),
        ("a.yaml", camchain().partition("  T_cn")[0], (376, 1344), "no T_cn_cnm1"),
        ("a.yaml", camchain().replace("pinhole", "omni"), (376, 1344), "omni-radtan"),
        ("a.yaml", "cam0: [", (376, 1344), "not a Kalibr camchain"),
    ],
)
def test_a_calibration_that_does_not_fit_is_named(tmp_path, name, text, size, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        camera_layout(CameraConfig("/dev/video0", calibration=tmp_path / name), np.zeros((*size, 3), np.uint8))


@pytest.mark.parametrize(
    ("keys", "seconds"),
    [({"calibration": "SN1.conf"}, 0.01), ({"calibration": "SN1.conf", "readout_ms": 0}, 0), ({"focal_px": 350}, 0)],
)
def test_only_a_zed_is_assumed_to_have_a_rolling_shutter(tmp_path, monkeypatch, keys, seconds):
    monkeypatch.chdir(tmp_path)
    Path("SN1.conf").write_text(CALIBRATION)
    camera = CameraConfig("/dev/video0", **{key: Path(x) if key == "calibration" else x for key, x in keys.items()})
    assert camera_layout(camera, np.zeros((376, 1344, 3), np.uint8)).stereo.readout_s == seconds


def test_any_failure_of_a_camera_that_has_worked_is_tried_again_and_not_quoted(monkeypatch, caplog):
    stopping, perception = threading.Event(), Mock()

    def pictures(_):
        yield np.zeros((48, 64, 3), np.uint8)
        raise cv2.error("raw pixels")

    perception.pipeline.submit.side_effect = lambda *_: stopping.set()  # which takes a second opening
    monkeypatch.setattr(feed, "camera_frames", pictures)
    feed.feed(CameraConfig("clip.mp4"), perception, stopping)
    assert perception.pipeline.submit.call_count == 1
    assert "The camera failed" in caplog.text
    assert "raw pixels" not in caplog.text


@pytest.mark.parametrize(
    ("camera", "latency_us"),
    [
        (CameraConfig("/dev/video0", rate_hz=15), 100_000),
        (CameraConfig("/dev/video0", latency_s=0), 0),
        (CameraConfig("gst:nvarguscamerasrc", latency_s=0.07), 70_000),
        (CameraConfig("clip.mp4"), 0),
    ],
)
def test_a_frame_is_stamped_with_the_time_of_its_exposure(monkeypatch, camera, latency_us):
    stopping, perception = threading.Event(), Mock()
    perception.pipeline.submit.side_effect = lambda *_: stopping.set()
    monkeypatch.setattr(feed, "camera_frames", lambda _: (np.zeros((48, 64, 3), np.uint8) for _ in range(2)))
    monkeypatch.setattr(feed, "now_us", lambda: 5_000_000)
    feed.feed(camera, perception, stopping)
    frame, captured_us = perception.pipeline.submit.call_args[0]
    assert frame.time_us == captured_us == 5_000_000 - latency_us


def test_a_missing_camera_is_something_to_wait_for():
    with pytest.raises(RigError, match="/dev/video-none gives no picture"):
        next(camera_frames(CameraConfig("/dev/video-none")))


@needs_gstreamer
@pytest.mark.parametrize(
    ("pipeline", "error", "said"),
    [
        ("videotestsrcc", InputError, "videotestsrcc"),
        ("videotestsrc patern=1", InputError, "patern"),
        ("videotestsrc ! fakesink", InputError, "fakesink"),
        ("filesrc location=none ! decodebin", RigError, "gives no picture"),
    ],
)
def test_a_mistyped_pipeline_is_refused_and_a_silent_one_waited_for(pipeline, error, said):
    with pytest.raises(error, match=said):
        next(camera_frames(CameraConfig(f"gst:{pipeline}")))


@needs_gstreamer
def test_a_pipeline_gives_bgr_pictures_of_any_width_and_is_given_up_when_it_stalls(monkeypatch):
    once_a_minute = "gst:videotestsrc pattern=red ! video/x-raw,format=RGB,width=50,height=30,framerate=1/60"
    pictures = camera_frames(CameraConfig(once_a_minute))
    assert np.array_equal(next(pictures), np.full((30, 50, 3), (0, 0, 255)))
    monkeypatch.setattr(gstreamer, "_PATIENCE_S", 0.1)
    with pytest.raises(RigError, match="gives no picture"):
        next(pictures)
