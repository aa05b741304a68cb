"""Starting stereo ORB-SLAM3 for a camera."""

from __future__ import annotations

import sys
from pathlib import Path

from slam_eval.keypoints import KEYPOINTS
from slam_eval.worker import SlamWorker
from veilwing_core.camera import StereoCamera


def start_orbslam3(camera: StereoCamera, rate_hz: float, vocabulary: Path, log: Path) -> SlamWorker:
    """Its settings file is written beside `log`."""
    settings = log.with_suffix(".yaml")
    settings.write_text(_settings(camera, rate_hz))
    command = [sys.executable, "-m", "slam_eval.orbslam3_worker", str(vocabulary.absolute()), settings.name]
    return SlamWorker(command, log)


def _settings(camera: StereoCamera, rate_hz: float) -> str:
    """ORB-SLAM3 exits on a missing key, or on an integer where it wants a real. "Rectified" crashes it."""
    lens = dict(
        zip(("fx", "fy", "cx", "cy"), (camera.focal_px, camera.focal_px, *camera.centre)), k1=0, k2=0, p1=0, p2=0
    )
    viewer = "KeyFrameSize KeyFrameLineWidth GraphLineWidth PointSize CameraSize CameraLineWidth"
    viewer += " ViewpointX ViewpointY ViewpointZ ViewpointF"
    right_eye = [1.0, 0.0, 0.0, camera.baseline_m, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0]
    values = {
        "File.version": '"1.0"',
        "Camera.type": '"PinHole"',
        **{f"Camera{eye}.{key}": float(value) for eye in (1, 2) for key, value in lens.items()},
        "Camera.width": camera.width,
        "Camera.height": camera.height,
        "Camera.fps": max(1, round(rate_hz)),
        "Camera.RGB": 0,
        "Stereo.ThDepth": 40.0,
        "Stereo.T_c1_c2": f"!!opencv-matrix\n  rows: 4\n  cols: 4\n  dt: f\n  data: {right_eye}",
        "ORBextractor.nFeatures": KEYPOINTS,
        "ORBextractor.scaleFactor": 1.2,
        "ORBextractor.nLevels": 8,
        "ORBextractor.iniThFAST": 20,
        "ORBextractor.minThFAST": 7,
        **{f"Viewer.{key}": 1.0 for key in viewer.split()},
    }
    return "%YAML:1.0\n" + "".join(f"{key}: {value}\n" for key, value in values.items())
