"""The adapter to ROS 2, for the node and for the twin's topics."""

from __future__ import annotations

import os
import threading
from importlib import import_module
from typing import Any, Callable, Sequence

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions

from veilwing.core.errors import InputError

_IDLE_S = 0.2
# Fast DDS's shared-memory segment of 512 kB is smaller than one image, so most best-effort images would be lost.
_LARGE_SEGMENT = "DEFAULT?sockets_size=16MB"
_QUEUE = 100  # of small messages
_IMU_QOS = QoSProfile(depth=_QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)  # sensor data, with a longer queue


class Ros2:
    """A `Middleware` on rclpy. Sensors' topics have the sensor-data QoS, and all others are reliable."""

    def __init__(self, remappings: Sequence[str] = (), name: str = "veilwing") -> None:
        if os.environ.get("ROS_DISTRO", "jazzy") >= "jazzy":  # earlier releases do not know the option
            os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", _LARGE_SEGMENT)
        arguments = ["--ros-args", *(word for each in remappings for word in ("-r", each))]
        try:
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(f"ROS 2 does not start: {error}") from error
        self._node = rclpy.create_node(name)
        self.name: str = self._node.get_fully_qualified_name()

    def message(self, kind: str) -> Any:
        """Returns a message class. `kind` may have "msg" between the package and the name."""
        package, *_, name = kind.split("/")
        return getattr(import_module(f"{package}.msg"), name)

    def publisher(self, topic: str, kind: str) -> Callable[[Any], None]:
        """Creates a publisher, which takes a message or its CDR bytes."""
        return self._node.create_publisher(self.message(kind), topic, _qos(kind)).publish

    def subscribe(self, topic: str, kind: str, callback: Callable[[Any], None]) -> str:
        """Subscribes as best effort, which also matches a reliable publisher."""
        return str(self._node.create_subscription(self.message(kind), topic, callback, _qos(kind)).topic_name)

    def time_us(self, stamp: Any) -> int:
        """Converts a `builtin_interfaces/Time`."""
        return int(stamp.sec * 10**6 + stamp.nanosec // 1000)

    def now(self) -> Any:
        """Returns the node's time."""
        return self._node.get_clock().now().to_msg()

    def warn(self, text: str) -> None:
        """Logs a throttled warning."""
        self._node.get_logger().warning(text, throttle_duration_sec=10)

    def spin(self, stopping: threading.Event) -> None:
        """Runs the callbacks on this thread."""
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        while rclpy.ok() and not stopping.is_set():
            executor.spin_once(_IDLE_S)
        stopping.set()

    def close(self) -> None:
        """Destroys the node, and shuts rclpy down."""
        self._node.destroy_node()
        rclpy.try_shutdown()


def _qos(kind: str) -> Any:
    if kind.endswith("/Imu"):
        return _IMU_QOS
    return qos_profile_sensor_data if kind.startswith("sensor_msgs/") else _QUEUE
