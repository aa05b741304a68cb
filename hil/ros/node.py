"""`veilwing ros`: the onboard loop as a ROS 1 node."""

from __future__ import annotations

from collections import OrderedDict
from contextlib import closing
from functools import partial
from types import SimpleNamespace
from typing import Any, Sequence

import message_filters
import numpy as np
import rosgraph
import rospy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from sensor_msgs.msg import CameraInfo, Image

from veilwing.anonymizer.footage.bags.image_messages import ImageMessage
from veilwing.core.calibration import Intrinsics
from veilwing.core.clock import now_us
from veilwing.core.errors import InputError, RigError, VeilwingError
from veilwing.core.frames import AnonymizedFrame, RawFrame, side_by_side
from veilwing.core.pose import Pose
from veilwing.core.thread_group import ThreadGroup, disable_core_dumps
from veilwing.core.threads import single_threaded_libraries
from veilwing.hil.cameras.layout import readout_s
from veilwing.hil.config import CameraConfig, OnboardConfig
from veilwing.hil.perception.drivers import run_in_real_time
from veilwing.hil.perception.pipeline import OnboardOutput, Stamp
from veilwing.hil.perception.real_time import RealTimePerception
from veilwing.slam_eval.backends.settings import SlamCamera

_FORWARD_LEFT_UP = Pose(np.zeros(3), np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0.0]]))  # REP 103, from camera axes
_HEADERS_KEPT = 512
_BUFFER_BYTES = 2**25  # rospy's own is smaller than a picture, and lets old ones queue up in the socket


def serve(config: OnboardConfig, mono: bool, remappings: Sequence[str]) -> None:
    """Until Ctrl-C, or until ROS shuts the node down."""
    disable_core_dumps()
    rospy.names.reload_mappings(remappings)
    if not rosgraph.is_master_online(master := rosgraph.get_master_uri(argv=remappings)):
        raise RigError(f"No ROS master answers at {master}. Start roscore.")
    perception = RealTimePerception(config.anonymizer, None if mono else config.slam)
    with single_threaded_libraries(), closing(perception), closing(ThreadGroup()) as threads:
        rospy.init_node("veilwing", ["veilwing", *remappings], disable_signals=True)
        rospy.on_shutdown(threads.stopping.set)
        node = _Node(perception, ["image"] if mono else ["left/image_rect", "right/image_rect"], config.camera)
        run_in_real_time(perception.pipeline, threads)
        threads.start(partial(node.diagnose, threads))
        try:
            threads.wait()
        finally:
            rospy.signal_shutdown("stopped")


class _Node:
    def __init__(self, perception: RealTimePerception, topics: list[str], camera: CameraConfig) -> None:
        self._perception, self._camera = perception, camera
        self._topics = [rospy.resolve_name(topic) for topic in topics]
        self._headers: OrderedDict[int, list[Any]] = OrderedDict()  # of each eye, by the frame's time
        self._intrinsics: tuple[float, ...] | None = None  # what the tracks and the map were begun with
        self._info: Any = None
        self._trouble, self._frames, self._latency_ms, self._tracking = "", 0, 0.0, False
        pipeline = perception.pipeline
        pipeline.on_frame, pipeline.on_output, pipeline.slam.allows_new_map = self.show, self.done, bool
        self._images = [rospy.Publisher(f"anonymized/{topic}", Image, queue_size=1) for topic in topics]
        self._poses = rospy.Publisher("anonymized/pose", PoseStamped, queue_size=10)
        self._diagnostics = rospy.Publisher("/diagnostics", DiagnosticArray, queue_size=1)
        eyes = [message_filters.Subscriber(topic, Image, queue_size=1, buff_size=_BUFFER_BYTES) for topic in topics]
        message_filters.TimeSynchronizer(eyes, 4, reset=True).registerCallback(self._take)
        if len(topics) == 2:
            rospy.Subscriber("right/camera_info", CameraInfo, partial(setattr, self, "_info"), queue_size=1)

    def show(self, stamp: Stamp, frame: AnonymizedFrame) -> None:
        eyes = np.hsplit(side_by_side(frame), len(frame.images))
        for publisher, header, eye in zip(self._images, self._headers.get(stamp.time_us, ()), eyes):
            publisher.publish(Image(header, *eye.shape[:2], "bgr8", 0, 3 * eye.shape[1], eye.tobytes()))
        self._frames, self._latency_ms = self._frames + 1, (now_us() - stamp.captured_us) / 1000

    def done(self, stamp: Stamp, output: OnboardOutput) -> None:
        if output.slam_seconds:  # SLAM skips frames when it is busy
            self._tracking = output.pose is not None
        if output.pose and (headers := self._headers.get(stamp.time_us)):
            pose, message = _FORWARD_LEFT_UP @ output.pose @ _FORWARD_LEFT_UP.inverse(), PoseStamped()
            number = self._perception.pipeline.slam.maps_started
            message.header.stamp = headers[0].stamp
            message.header.frame_id = "veilwing_map" if number == 1 else f"veilwing_map_{number}"
            message.pose.position = Point(*pose.position.tolist())
            message.pose.orientation = Quaternion(*np.roll(pose.quaternion, -1).tolist())
            self._poses.publish(message)

    def diagnose(self, threads: ThreadGroup) -> None:
        counted = 0
        while not threads.stopping.wait(1):
            frames, counted = self._frames - counted, self._frames
            silence = "" if frames or self._trouble else f"No frames come through from {' and '.join(self._topics)}."
            if silence:
                rospy.logwarn_throttle(10, silence)
            problems = [self._trouble, silence, *self._perception.pipeline.problems()]
            said = " ".join(filter(None, problems))
            level = DiagnosticStatus.ERROR if not frames else DiagnosticStatus.WARN if said else DiagnosticStatus.OK
            values = {"frames a second": frames, "latency (ms)": round(self._latency_ms), "tracking": self._tracking}
            listed = [KeyValue(key, str(value)) for key, value in {**values, **self._perception.description}.items()]
            report = DiagnosticArray(status=[DiagnosticStatus(level, rospy.get_name(), said or "OK", "", listed)])
            report.header.stamp = rospy.Time.now()
            self._diagnostics.publish(report)

    def _take(self, *messages: Any) -> None:
        """Nothing may be raised from here, since rospy would log it."""
        captured_us, time_us = now_us(), messages[0].header.stamp.to_nsec() // 1000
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
            rospy.logerr_throttle(10, self._trouble)
            return
        self._headers[time_us] = [message.header for message in messages]
        if len(self._headers) > _HEADERS_KEPT:
            self._headers.popitem(last=False)
        self._perception.pipeline.submit(RawFrame(time_us, images), captured_us)

    def _follow_lens(self, shape: tuple[int, ...]) -> None:
        """SLAM starts once the right eye's projection, which holds the baseline, is known."""
        fx, _, cx, shift, _, fy, cy, *_ = self._info.P if self._info else [0] * 12
        stereo = SlamCamera(
            "stereo",
            (shape[1], shape[0]),
            Intrinsics(fx, fy, cx, cy),
            self._camera.rate_hz,
            -shift / (fx or 1),
            readout_s(self._camera, shape[0]),
        )
        if self._intrinsics != (intrinsics := (*shape, fx, fy, cx, cy, shift)):
            self._perception.begin(stereo.size, stereo if stereo.baseline_m > 0 else None)
            self._intrinsics = intrinsics
        lacking = len(self._images) == 2 and stereo.baseline_m <= 0
        self._trouble = "SLAM waits for a right/camera_info with a baseline." if lacking else ""


def _image_of(message: Any) -> np.ndarray:
    fields = {name: getattr(message, name) for name in message.__slots__}
    return ImageMessage(SimpleNamespace(**{**fields, "data": np.frombuffer(message.data, np.uint8)}), "A topic").image
