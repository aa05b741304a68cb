"""The node's adapter to ROS 1."""

from __future__ import annotations

import threading
from importlib import import_module
from typing import Any, Callable, Sequence

import rosgraph
import rospy

from veilwing.core.errors import RigError

_BUFFER_BYTES = 2**25  # rospy's own is smaller than a picture, and lets old ones queue up in the socket
_QUEUE = 100  # of small messages; an image is replaced by the next


class Ros1:
    """A `Middleware` on rospy."""

    def __init__(self, remappings: Sequence[str]) -> None:
        rospy.names.reload_mappings(remappings)
        if not rosgraph.is_master_online(master := rosgraph.get_master_uri(argv=remappings)):
            raise RigError(f"No ROS master answers at {master}. Start roscore.")
        rospy.init_node("veilwing", ["veilwing", *remappings], disable_signals=True)
        self.name: str = rospy.get_name()

    def message(self, kind: str) -> Any:
        """Returns a message class."""
        package, name = kind.split("/")
        return getattr(import_module(f"{package}.msg"), name)

    def publisher(self, topic: str, kind: str) -> Callable[[Any], None]:
        """Advertises a topic."""
        return rospy.Publisher(topic, self.message(kind), queue_size=_queue_size(kind)).publish

    def subscribe(self, topic: str, kind: str, callback: Callable[[Any], None]) -> str:
        """Subscribes, on a thread of rospy's."""
        rospy.Subscriber(topic, self.message(kind), callback, queue_size=_queue_size(kind), buff_size=_BUFFER_BYTES)
        return str(rospy.resolve_name(topic))

    def time_us(self, stamp: Any) -> int:
        """Converts a `rospy.Time`."""
        return int(stamp.to_nsec() // 1000)

    def now(self) -> Any:
        """Returns ROS's time."""
        return rospy.Time.now()

    def warn(self, text: str) -> None:
        """Logs a throttled warning."""
        rospy.logwarn_throttle(10, text)

    def spin(self, stopping: threading.Event) -> None:
        """Only watches for a shutdown, since rospy delivers by itself."""
        rospy.on_shutdown(stopping.set)

    def close(self) -> None:
        """Shuts rospy down."""
        rospy.signal_shutdown("stopped")


def _queue_size(kind: str) -> int:
    return 1 if kind == "sensor_msgs/Image" else _QUEUE
