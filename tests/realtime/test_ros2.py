"""The twin's topics through the ROS 2 node to a user's node, on Fast DDS."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from veilwing.slam_eval.backends.vocabulary import vocabulary_file

NAMESPACE = [
    "unshare",
    "--map-root-user",
    "--net",
    "--ipc",
    "sh",
    "-c",
    'ip link set lo up multicast on && exec "$@"',
    "sh",
]


def test_a_users_node_gets_the_twins_images_anonymized_with_their_stamps(short_script, tmp_path, detector):
    prefix = Path(os.environ.get("VEILWING_ROS2", "nowhere"))
    if not (rclpy := next(prefix.glob("lib/python*/site-packages/rclpy"), None)):
        pytest.skip("needs ROS 2's wheels; set VEILWING_ROS2 to the prefix that they are installed under")
    libraries = os.pathsep.join(map(str, [prefix / "lib", *rclpy.parent.glob("*.libs")]))
    sourced = {"PYTHONPATH": str(rclpy.parent), "LD_LIBRARY_PATH": libraries, "ROS_HOME": str(tmp_path)}
    if subprocess.run([*NAMESPACE, "true"]).returncode:
        pytest.skip("needs a network namespace, to keep DDS off the network")
    vocabulary_file()  # which the node would otherwise build while the peer waits
    (tmp_path / "farther.py").write_text(short_script.read_text().replace("(1.6,", "(3.2,").replace("5)", "2)"))
    peer = [
        sys.executable,
        Path(__file__).parents[1] / "support/ros2_peer.py",
        tmp_path / "farther.py",
        tmp_path / "heard",
    ]
    subprocess.run([*NAMESPACE, *peer], check=True, timeout=150, env=os.environ | sourced)
    heard = np.load(tmp_path / "heard.npz")
    for raw, anonymized in heard["pairs"]:
        faces = [face.box.round().astype(int) for face in detector(raw) if face.score > 0.6]
        assert len(faces) == 2 and np.array_equal(raw[300:], anonymized[300:])
        for x0, y0, x1, y1 in faces:
            assert (raw != anonymized).any(axis=2)[y0:y1, x0:x1].mean() > 0.9
    assert heard["frames"].tolist() == ["left_camera_optical_frame"] * 2
    assert -heard["projection"][3] / heard["projection"][0] == pytest.approx(0.12, abs=0.002)
    assert heard["people"] == pytest.approx(np.array([[-0.6, 3.2], [0.6, 3.2]]), abs=0.01)  # east and north
    assert heard["upward"] == pytest.approx(9.81, abs=0.5)
