"""The camera calibration given to SLAM, and the settings files of ORB-SLAM2 and ORB-SLAM3."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace
from typing import Optional, Tuple

from veilwing.core.calibration import Intrinsics
from veilwing.core.camera import StereoCamera
from veilwing.core.pose import Pose
from veilwing.slam_eval.metrics.keypoints import keypoint_budget

_VIEWER = "KeyFrameSize KeyFrameLineWidth GraphLineWidth PointSize CameraSize CameraLineWidth"
_VIEWER += " ViewpointX ViewpointY ViewpointZ ViewpointF"


@dataclass(frozen=True)
class SlamCamera:
    """An undistorted pinhole calibration with its frame rate. A stereo pair is rectified."""

    sensor: str  # "mono", "stereo" or "rgbd"
    size: Tuple[int, int]  # noqa: UP006 (width and height; msgspec evaluates the annotations on Python 3.8)
    intrinsics: Intrinsics
    rate_hz: float
    baseline_m: float = 0.08  # for RGB-D, that of a Kinect's projector
    readout_s: float = 0.0  # of a rolling shutter, from the first row to the last
    # The left eye's pose in the IMU's frame, as a homogeneous matrix. None where it is not known.
    imu_from_camera: Optional[Tuple[Tuple[float, ...], ...]] = None  # noqa: UP006, UP045

    @staticmethod
    def of(camera: StereoCamera, rate_hz: float) -> SlamCamera:
        """Builds the stereo calibration of a `StereoCamera`."""
        intrinsics = Intrinsics(camera.focal_px, camera.focal_px, *camera.centre)
        size = camera.width, camera.height
        return SlamCamera("stereo", size, intrinsics, rate_hz, camera.baseline_m, camera.readout_s).at(camera.eyes[0])

    def at(self, mount: Pose) -> SlamCamera:
        """The same camera, with its left eye at this pose in the IMU's frame."""
        return replace(self, imu_from_camera=tuple(map(tuple, mount.matrix().tolist())))

    @property
    def near_baselines(self) -> float:
        """ORB-SLAM's ThDepth: the depth, in baselines, within which a point is triangulated from a single frame.

        ORB-SLAM makes a keyframe whenever it tracks under 100 of them. With too few, that is every frame in a room, and
        mapping falls behind. With too many, keyframes are so rare that the error doubles.
        """
        return 50 * (1200 / keypoint_budget(*self.size)) ** 0.5 if self.sensor == "stereo" else 40.0


def orbslam3_settings(camera: SlamCamera) -> str:
    """Returns the YAML text of ORB-SLAM3's settings file.

    ORB-SLAM3 exits on a missing key or on an integer where it expects a real, and the "Rectified" camera type crashes
    it.
    """
    baseline = float(camera.baseline_m)
    right_eye = [1.0, 0.0, 0.0, baseline, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0]
    return _settings(
        camera,
        ("Camera1", "Camera2"),
        {
            "File.version": '"1.0"',
            "Camera.type": '"PinHole"',
            "Stereo.ThDepth": camera.near_baselines,
            "Stereo.b": baseline,
            "Stereo.T_c1_c2": f"!!opencv-matrix\n  rows: 4\n  cols: 4\n  dt: f\n  data: {right_eye}",
            "RGBD.DepthMapFactor": 1.0,
        },
    )


def orbslam2_settings(camera: SlamCamera) -> str:
    """Returns the YAML text of ORB-SLAM2's settings file."""
    disparity = float(camera.baseline_m * camera.intrinsics.fx)  # of a point one metre away
    return _settings(
        camera, ("Camera",), {"Camera.bf": disparity, "ThDepth": camera.near_baselines, "DepthMapFactor": 1.0}
    )


def _settings(camera: SlamCamera, camera_keys: tuple[str, ...], specific: dict[str, object]) -> str:
    intrinsics = dict(zip(("fx", "fy", "cx", "cy"), astuple(camera.intrinsics)), k1=0, k2=0, p1=0, p2=0)
    values = {
        **specific,
        **{f"{camera_key}.{key}": float(value) for camera_key in camera_keys for key, value in intrinsics.items()},
        "Camera.width": camera.size[0],
        "Camera.height": camera.size[1],
        "Camera.fps": max(1, round(camera.rate_hz)),
        "Camera.RGB": 0,
        "ORBextractor.nFeatures": keypoint_budget(*camera.size),
        "ORBextractor.scaleFactor": 1.2,
        "ORBextractor.nLevels": 8,
        "ORBextractor.iniThFAST": 20,
        "ORBextractor.minThFAST": 7,
        **{f"Viewer.{key}": 1.0 for key in _VIEWER.split()},
    }
    return "%YAML:1.0\n" + "".join(f"{key}: {value}\n" for key, value in values.items())
