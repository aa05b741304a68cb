"""A user's ROS 2 node beside the served twin and `veilwing ros`. Run it in a network namespace of its own.

It starts both, and saves the first few raw images that came back anonymized with the same stamp.
"""

import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

import numpy as np
import rclpy
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu

script, out = sys.argv[1:]
RAW, ANONYMIZED = "/left/image_rect", "/anonymized/left/image_rect"
TOPICS = {
    RAW: Image,
    ANONYMIZED: Image,
    "/right/camera_info": CameraInfo,
    "/anonymized/pose": PoseStamped,
    "/ground_truth/people": PoseArray,
    "/imu": Imu,
    "/clock": Clock,
}
heard = defaultdict(dict)


def keep(topic, message):
    stamp = message.clock if topic == "/clock" else message.header.stamp
    heard[topic][stamp.sec, stamp.nanosec] = message


with ExitStack() as stack:
    processes = [
        stack.enter_context(subprocess.Popen([sys.executable, "-m", "veilwing", *words]))
        for words in (["serve", script, "--ros2", "--port", "0"], ["ros", "--ros", "2"])
    ]
    for process in processes:
        stack.callback(process.terminate)
    rclpy.init()
    node, give_up_at = rclpy.create_node("peer"), time.monotonic() + 60
    for topic, kind in TOPICS.items():
        node.create_subscription(kind, topic, partial(keep, topic), qos_profile_sensor_data)
    while len(both := sorted(heard[RAW].keys() & heard[ANONYMIZED].keys())) < 3 or not all(map(heard.get, TOPICS)):
        assert time.monotonic() < give_up_at, {topic: len(heard[topic]) for topic in TOPICS}
        rclpy.spin_once(node, timeout_sec=0.1)
    last = {topic: heard[topic][max(heard[topic])] for topic in TOPICS}
    images = [[heard[topic][stamp] for topic in (RAW, ANONYMIZED)] for stamp in both]
    np.savez(
        out,
        pairs=[[np.reshape(each.data, (each.height, each.width, 3)) for each in pair] for pair in images],
        frames=[each.header.frame_id for each in images[0]],
        projection=last["/right/camera_info"].p,
        people=[(pose.position.x, pose.position.y) for pose in last["/ground_truth/people"].poses],
        upward=last["/imu"].linear_acceleration.z,
    )
assert [process.returncode for process in processes] == [0, 0]
