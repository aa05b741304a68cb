"""The time that an image takes through the ROS 2 node, beside that of the anonymizer by itself. It needs rclpy.

export FASTDDS_BUILTIN_TRANSPORTS='DEFAULT?sockets_size=16MB'
unshare -rn sh -c 'ip link set lo up multicast on; python -m benchmarks.ros_speed'
"""

from __future__ import annotations

import subprocess
import sys
import time
from array import array
from collections.abc import Sequence

import numpy as np

from benchmarks.group_scene import group_frames
from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.core.frames import RawFrame
from veilwing.core.threads import single_threaded_libraries

_FRAMES, _WARM_UP_FRAMES, _LOST_AFTER_S = 40, 5, 2


def direct_ms(frames: Sequence[RawFrame]) -> float:
    """The median time of the anonymizer, called from Python."""
    stream = load_anonymizer(AnonymizerConfig()).start(0)
    with single_threaded_libraries():
        seconds = [each.detect_seconds + each.conceal_seconds for each in map(stream, frames)]
    return 1000 * float(np.median(seconds[_WARM_UP_FRAMES:]))


def round_trips_ms(frames: Sequence[RawFrame]) -> np.ndarray:
    """For each image, sent when the last is back, the time until its anonymized copy arrives. NaN if none does."""
    import rclpy
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import Image

    with subprocess.Popen([sys.executable, "-m", "veilwing", "ros", "--ros", "2", "--mono"]) as process:
        try:
            rclpy.init()
            node, arrived, trips = rclpy.create_node("benchmark"), list[float](), []
            publisher = node.create_publisher(Image, "image", qos_profile_sensor_data)
            node.create_subscription(
                Image, "anonymized/image", lambda _: arrived.append(time.perf_counter()), qos_profile_sensor_data
            )
            while not publisher.get_subscription_count() and process.poll() is None:
                rclpy.spin_once(node, timeout_sec=0.1)
            for frame in frames:
                (height, width, _), pixels = frame.images[0].shape, array("B", frame.images[0].tobytes())
                message = Image(height=height, width=width, encoding="bgr8", step=3 * width, data=pixels)
                message.header.stamp.sec, message.header.stamp.nanosec = divmod(1000 * frame.time_us, 10**9)
                arrived.clear()
                sent = time.perf_counter()
                publisher.publish(message)
                while not arrived and time.perf_counter() - sent < _LOST_AFTER_S:
                    rclpy.spin_once(node, timeout_sec=0.1)
                trips.append(1000 * (arrived[0] - sent) if arrived else np.nan)
            return np.array(trips[_WARM_UP_FRAMES:])
        finally:
            process.terminate()
            rclpy.try_shutdown()


def main() -> None:
    for camera in ("zed-vga", "zed-720"):
        frames = [RawFrame(each.time_us, each.images[:1]) for each in group_frames(3, camera, _FRAMES, 3.2)]
        direct, trips = direct_ms(frames), round_trips_ms(frames)
        through, lost = np.nanmedian(trips), np.isnan(trips).sum()
        print(f"{camera}: {through:.0f} ms against {direct:.0f} ms, {through / direct:.2f} times; {lost} images lost")


if __name__ == "__main__":
    main()
