"""`veilwing ros`: the onboard pipeline as a node, apart from whether ROS 1 or ROS 2 carries its messages."""

from __future__ import annotations

import threading
from collections import OrderedDict
from contextlib import closing
from functools import partial
from types import SimpleNamespace
from typing import Any, Callable, Protocol, Sequence

import numpy as np

from veilwing.anonymizer.footage.bags.image_messages import ImageMessage
from veilwing.core.calibration import Intrinsics
from veilwing.core.clock import now_us
from veilwing.core.errors import InputError, VeilwingError
from veilwing.core.frames import AnonymizedFrame, RawFrame, side_by_side
from veilwing.core.imu import imu_rows
from veilwing.core.pose import Pose
from veilwing.core.thread_group import ThreadGroup, disable_core_dumps
from veilwing.core.threads import single_threaded_libraries
from veilwing.hil.cameras.layout import readout_s
from veilwing.hil.config import CameraConfig, OnboardConfig
from veilwing.hil.perception.drivers import run_in_real_time
from veilwing.hil.perception.pipeline import OnboardOutput, Stamp
from veilwing.hil.perception.real_time import RealTimePerception
from veilwing.slam_eval.backends.settings import SlamCamera

PACKAGES = ("sensor_msgs", "geometry_msgs", "diagnostic_msgs")
_FORWARD_LEFT_UP = Pose(np.zeros(3), np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0.0]]))  # REP 103, from camera axes
_FRD_FROM_FLU = np.array([1, -1, -1])
_HEADERS_KEPT, _UNPAIRED_KEPT = 512, 4
_IMAGE_FIELDS = ("height", "width", "encoding", "is_bigendian", "step")


class Middleware(Protocol):
    """What the node needs of ROS. Message classes are the middleware's own, and have the same fields in both."""

    name: str  # the node's, after remapping

    def message(self, kind: str) -> Any:
        """Returns the class of a type such as "sensor_msgs/Image"."""

    def publisher(self, topic: str, kind: str) -> Callable[[Any], None]:
        """Returns the function that publishes on a topic."""

    def subscribe(self, topic: str, kind: str, callback: Callable[[Any], None]) -> str:
        """Subscribes to a sensor's topic, and returns its name after remapping."""

    def time_us(self, stamp: Any) -> int:
        """Converts a header's stamp."""

    def now(self) -> Any:
        """Returns the current time as a stamp."""

    def warn(self, text: str) -> None:
        """Logs a warning, at most once in ten seconds."""

    def spin(self, stopping: threading.Event) -> None:
        """Delivers messages until `stopping` is set, and sets it if ROS shuts the node down."""

    def close(self) -> None:
        """Leaves the ROS graph."""


def serve(config: OnboardConfig, mono: bool, ros: Middleware) -> None:
    """Runs the node until Ctrl-C, or until ROS shuts it down."""
    disable_core_dumps()
    perception = RealTimePerception(config.anonymizer, None if mono else config.slam)
    with single_threaded_libraries(), closing(perception), closing(ThreadGroup()) as threads:
        node = _Node(ros, perception, ["image"] if mono else ["left/image_rect", "right/image_rect"], config.camera)
        run_in_real_time(perception.pipeline, threads)
        threads.start(partial(node.diagnose, threads.stopping))
        threads.start(partial(ros.spin, threads.stopping))
        threads.wait()


class _Node:
    def __init__(
        self, ros: Middleware, perception: RealTimePerception, topics: list[str], camera: CameraConfig
    ) -> None:
        self._ros, self._perception, self._camera = ros, perception, camera
        self._headers: OrderedDict[int, list[Any]] = OrderedDict()  # of each eye, by the frame's time
        self._unpaired: list[OrderedDict[int, Any]] = [OrderedDict() for _ in topics]  # each eye's messages, by time
        self._lock = threading.Lock()  # rospy has a thread for each topic
        self._intrinsics: tuple[float, ...] | None = None  # what the tracks and the map were begun with
        self._projection: Sequence[float] = [0.0] * 12  # the right eye's
        self._trouble, self._frames, self._latency_ms, self._tracking = "", 0, 0.0, False
        pipeline = perception.pipeline
        pipeline.on_frame, pipeline.on_output, pipeline.slam.allows_new_map = self._show, self._done, bool
        self._images = [ros.publisher(f"anonymized/{topic}", "sensor_msgs/Image") for topic in topics]
        self._poses = ros.publisher("anonymized/pose", "geometry_msgs/PoseStamped")
        self._diagnostics = ros.publisher("/diagnostics", "diagnostic_msgs/DiagnosticArray")
        if len(topics) == 2:
            ros.subscribe("right/camera_info", "sensor_msgs/CameraInfo", self._take_info)
            ros.subscribe("imu", "sensor_msgs/Imu", self._take_imu)
        self._topics = [
            ros.subscribe(topic, "sensor_msgs/Image", partial(self._pair, eye)) for eye, topic in enumerate(topics)
        ]

    def diagnose(self, stopping: threading.Event) -> None:
        kinds = (f"diagnostic_msgs/{name}" for name in ("DiagnosticArray", "DiagnosticStatus", "KeyValue"))
        (array, status, key_value), counted = map(self._ros.message, kinds), 0
        while not stopping.wait(1):
            frames, counted = self._frames - counted, self._frames
            silence = "" if frames or self._trouble else f"No frames come through from {' and '.join(self._topics)}."
            if silence or self._trouble:
                self._ros.warn(silence or self._trouble)
            said = " ".join(filter(None, [self._trouble, silence, *self._perception.pipeline.problems()]))
            level = status.ERROR if not frames else status.WARN if said else status.OK
            values = {"frames a second": frames, "latency (ms)": round(self._latency_ms), "tracking": self._tracking}
            listed = [key_value(key=k, value=str(v)) for k, v in {**values, **self._perception.description}.items()]
            report = array(status=[status(level=level, name=self._ros.name, message=said or "OK", values=listed)])
            report.header.stamp = self._ros.now()
            self._diagnostics(report)

    def _show(self, stamp: Stamp, frame: AnonymizedFrame) -> None:
        eyes = np.hsplit(side_by_side(frame), len(frame.images))
        for publish, header, eye in zip(self._images, self._headers.get(stamp.time_us, ()), eyes):
            fields = dict(zip(_IMAGE_FIELDS, (*eye.shape[:2], "bgr8", 0, 3 * eye.shape[1])))
            publish(self._ros.message("sensor_msgs/Image")(header=header, **fields, data=eye.tobytes()))
        self._frames, self._latency_ms = self._frames + 1, (now_us() - stamp.captured_us) / 1000

    def _done(self, stamp: Stamp, output: OnboardOutput) -> None:
        if output.slam_seconds:  # SLAM skips frames when it is busy
            self._tracking = output.pose is not None
        if output.pose and (headers := self._headers.get(stamp.time_us)):
            pose = _FORWARD_LEFT_UP @ output.pose @ _FORWARD_LEFT_UP.inverse()
            message, number = (
                self._ros.message("geometry_msgs/PoseStamped")(),
                self._perception.pipeline.slam.maps_started,
            )
            message.header.stamp = headers[0].stamp
            message.header.frame_id = "veilwing_map" if number == 1 else f"veilwing_map_{number}"
            position, orientation = message.pose.position, message.pose.orientation
            position.x, position.y, position.z = pose.position.tolist()
            orientation.w, orientation.x, orientation.y, orientation.z = pose.quaternion.tolist()
            self._poses(message)

    def _take_info(self, message: Any) -> None:
        self._projection = [float(each) for each in (message.P if hasattr(message, "P") else message.p)]

    def _take_imu(self, message: Any) -> None:
        vectors = [(each.x, each.y, each.z) for each in (message.linear_acceleration, message.angular_velocity)]
        row = self._ros.time_us(message.header.stamp), *np.ravel(_FRD_FROM_FLU * vectors)
        self._perception.pipeline.slam.add_imu(imu_rows(row))

    def _pair(self, eye: int, message: Any) -> None:
        """Takes a frame once every eye has an image with the same stamp."""
        time_us, waiting = self._ros.time_us(message.header.stamp), self._unpaired[eye]
        with self._lock:
            waiting[time_us] = message
            if len(waiting) > _UNPAIRED_KEPT:
                waiting.popitem(last=False)
            if all(time_us in each for each in self._unpaired):
                self._take(time_us, [each.pop(time_us) for each in self._unpaired])

    def _take(self, time_us: int, messages: Sequence[Any]) -> None:
        """Nothing may be raised from here, since ROS would log it."""
        captured_us = now_us()
        if time_us < next(reversed(self._headers), 0):  # as when a bag starts again
            self._intrinsics = None
            self._headers.clear()
        try:
            images = tuple(map(_image_of, messages))
            if len({image.shape for image in images}) > 1:
                raise InputError("The two eyes differ in size")
            self._follow_lens(images[0].shape)
        except Exception as error:
            self._trouble = f"{error if isinstance(error, VeilwingError) else type(error).__name__}".rstrip(".") + "."
            return
        self._headers[time_us] = [message.header for message in messages]
        if len(self._headers) > _HEADERS_KEPT:
            self._headers.popitem(last=False)
        self._perception.pipeline.submit(RawFrame(time_us, images), captured_us)

    def _follow_lens(self, shape: tuple[int, ...]) -> None:
        """SLAM starts once the right eye's projection, which holds the baseline, is known."""
        fx, _, cx, shift, _, fy, cy, *_ = self._projection
        lens, readout = Intrinsics(fx, fy, cx, cy), readout_s(self._camera, shape[0])
        stereo = SlamCamera("stereo", (shape[1], shape[0]), lens, self._camera.rate_hz, -shift / (fx or 1), readout)
        if self._intrinsics != (intrinsics := (*shape, fx, fy, cx, cy, shift)):
            self._perception.begin(stereo.size, stereo.at(self._camera.left_eye) if stereo.baseline_m > 0 else None)
            self._intrinsics = intrinsics
        lacking = len(self._images) == 2 and stereo.baseline_m <= 0
        self._trouble = "SLAM waits for a right/camera_info with a baseline." if lacking else ""


def _image_of(message: Any) -> np.ndarray:
    fields = {name: getattr(message, name) for name in _IMAGE_FIELDS}
    return ImageMessage(SimpleNamespace(**fields, data=np.frombuffer(message.data, np.uint8)), "A topic").image
