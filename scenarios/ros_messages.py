"""A flight as standard ROS 2 messages, for recordings and for live topics.

ROS's frames follow REP 103 and 105: `map` is ENU, `base_link` is FLU, and the cameras' optical frames are OpenCV's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from veilwing.core.calibration import Intrinsics, StereoCalibration, rectifying_rotations
from veilwing.core.camera import StereoCamera
from veilwing.core.pose import Pose

EYES = ("left", "right")
_ENU_FROM_NED = Pose(np.zeros(3), np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1.0]]))
_FLU_FROM_FRD = Pose(np.zeros(3), np.diag([1, -1, -1.0]))  # its own inverse
_WARNING = 30  # of rcl_interfaces/msg/Log


class TopicMessage(NamedTuple):
    """A message with its topic, and its time on the rig's clock."""

    topic: str
    time_us: int
    message: Any

    @property
    def type_name(self) -> str:
        """As in "sensor_msgs/msg/Imu"."""
        return str(self.message.__msgtype__)

    def serialized(self) -> bytes:
        """The message in CDR."""
        return bytes(typestore().serialize_cdr(self.message, self.type_name))


@cache
def typestore() -> Typestore:
    """ROS 2's standard message types. Those used here are the same in every release since Foxy."""
    return get_typestore(Stores.ROS2_HUMBLE)


def image(topic: str, time_us: int, eye: int, pixels: np.ndarray) -> TopicMessage:
    """An uncompressed BGR image."""
    height, width = pixels.shape[:2]
    fields = height, width, "bgr8", 0, 3 * width, pixels.ravel()
    return TopicMessage(topic, time_us, _new("sensor_msgs/Image", _header(time_us, _optical(eye)), *fields))


def compressed_image(topic: str, time_us: int, eye: int, pixels: np.ndarray, codec: str) -> TopicMessage:
    """A BGR image as "png" or "jpeg", with the `format` that image_transport writes."""
    fields = f"bgr8; {codec} compressed bgr8", cv2.imencode(f".{codec}", pixels)[1].ravel()
    return TopicMessage(topic, time_us, _new("sensor_msgs/CompressedImage", _header(time_us, _optical(eye)), *fields))


def camera_info(time_us: int, eye: int, camera: StereoCamera, calibration: StereoCalibration | None) -> TopicMessage:
    """An eye's lens, rectification and projection. Without a `calibration`, its images are rectified already."""
    pinhole = Intrinsics(camera.focal_px, camera.focal_px, *camera.centre)
    lens = (calibration.left, calibration.right)[eye] if calibration else pinhole
    rotation = rectifying_rotations(calibration)[eye] if calibration else np.eye(3)
    model, count = ("equidistant", 4) if lens.model == "equidistant" else ("plumb_bob", 5)
    projection = np.column_stack([pinhole.matrix, (-eye * camera.focal_px * camera.baseline_m, 0, 0)])
    numbers = np.append(lens.distortion, 0.0)[:count], lens.matrix.ravel(), rotation.ravel(), projection.ravel()
    whole = _new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    fields = _header(time_us, _optical(eye)), camera.height, camera.width, model, *numbers, 0, 0, whole
    return TopicMessage(f"{EYES[eye]}/camera_info", time_us, _new("sensor_msgs/CameraInfo", *fields))


def imu(samples: np.ndarray) -> Iterator[TopicMessage]:
    """A message for each row of `veilwing.core.imu`. A covariance of -1 says that it has no orientation."""
    for time_us, *vectors in samples.tolist():
        force, rates = (_vector("Vector3", each) for each in _FLU_FROM_FRD.apply(np.reshape(vectors, (2, 3))))
        orientation = _new("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0), np.array([-1.0, *[0] * 8])
        fields = _header(round(time_us), "base_link"), *orientation, rates, np.zeros(9), force, np.zeros(9)
        yield TopicMessage("imu", round(time_us), _new("sensor_msgs/Imu", *fields))


def ground_truth(time_us: int, body: Pose, people: np.ndarray, camera: StereoCamera) -> list[TopicMessage]:
    """The vehicle's true pose, the people's (north, east) places, and the transforms down to both eyes."""
    header, in_map = _header(time_us, "map"), _ENU_FROM_NED @ body @ _FLU_FROM_FRD
    places = [_pose(Pose.at((east, north, 0))) for north, east in people.tolist()]
    transforms = [_transform(header, "base_link", in_map)] + [
        _transform(_header(time_us, "base_link"), _optical(eye), _FLU_FROM_FRD @ mount)
        for eye, mount in enumerate(camera.eyes)
    ]
    return [
        TopicMessage("ground_truth/pose", time_us, _new("geometry_msgs/PoseStamped", header, _pose(in_map))),
        TopicMessage("ground_truth/people", time_us, _new("geometry_msgs/PoseArray", header, places)),
        TopicMessage("/tf", time_us, _new("tf2_msgs/TFMessage", transforms)),
    ]


def slam_pose(time_us: int, body: Pose) -> TopicMessage:
    """The vehicle's pose by SLAM, given in the NED world frame."""
    fields = _header(time_us, "map"), _pose(_ENU_FROM_NED @ body @ _FLU_FROM_FRD)
    return TopicMessage("slam/pose", time_us, _new("geometry_msgs/PoseStamped", *fields))


def event(time_us: int, kind: str, text: str) -> TopicMessage:
    """A run's event as a log message, whose `name` is the kind."""
    return TopicMessage("events", time_us, _new("rcl_interfaces/Log", _stamp(time_us), _WARNING, kind, text, "", "", 0))


def clock(time_us: int) -> TopicMessage:
    """The simulation time."""
    return TopicMessage("/clock", time_us, _new("rosgraph_msgs/Clock", _stamp(time_us)))


def byte_array(topic: str, time_us: int, data: bytes) -> TopicMessage:
    """Bytes in a message that any ROS tool can pass on."""
    layout = _new("std_msgs/MultiArrayLayout", [], 0)
    return TopicMessage(topic, time_us, _new("std_msgs/UInt8MultiArray", layout, np.frombuffer(data, np.uint8)))


def _new(name: str, *fields: Any) -> Any:
    return typestore().types[name.replace("/", "/msg/")](*fields)


def _optical(eye: int) -> str:
    return f"{EYES[eye]}_camera_optical_frame"


def _stamp(time_us: int) -> Any:
    return _new("builtin_interfaces/Time", *divmod(1000 * time_us, 10**9))


def _header(time_us: int, frame: str) -> Any:
    return _new("std_msgs/Header", _stamp(time_us), frame)


def _vector(kind: str, numbers: np.ndarray | Sequence[float]) -> Any:
    return _new(f"geometry_msgs/{kind}", *map(float, numbers))


def _pose(pose: Pose) -> Any:
    return _new("geometry_msgs/Pose", _vector("Point", pose.position), _quaternion(pose))


def _quaternion(pose: Pose) -> Any:
    return _vector("Quaternion", np.roll(pose.quaternion, -1))


def _transform(header: Any, child: str, pose: Pose) -> Any:
    transform = _new("geometry_msgs/Transform", _vector("Vector3", pose.position), _quaternion(pose))
    return _new("geometry_msgs/TransformStamped", header, child, transform)
