"""The ROS node, against a real roscore."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.hil_bench import wait_for

from veilwing import load_scenario
from veilwing.anonymizer.privacy.exposure.raw_detail import raw_detail_share
from veilwing.core.camera import CAMERAS
from veilwing.core.pose import Pose
from veilwing.scenarios.cast import Cast
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.sensors.camera import StereoRig

WITH_ROS = "import sys; sys.path.append('/usr/lib/python3/dist-packages')"


@pytest.fixture
def roscore(tmp_path, monkeypatch):
    if not shutil.which("roscore"):
        pytest.skip("needs ROS 1's roscore")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for name, value in (("MASTER_URI", f"http://127.0.0.1:{port}"), ("IP", "127.0.0.1"), ("HOME", str(tmp_path))):
        monkeypatch.setenv(f"ROS_{name}", value)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["roscore", "-p", str(port)], env=os.environ | {"PATH": "/usr/bin:/bin"}) as core:
        try:
            yield wait_for(listens)
        finally:
            core.terminate()


def test_camera_topics_come_back_anonymized_with_their_stamps_a_pose_and_diagnostics(
    roscore, bench, short_script, tmp_path
):
    node = bench.start("ros", "left/image_rect:=/zed/left", first=WITH_ROS)
    wait_for(lambda: "No frames come through from /zed/left and /right/image_rect." in bench.log("ros"))
    scenario, rng = load_scenario(short_script), np.random.default_rng(0)
    people, rig = Cast(scenario, rng, None).posed(), StereoRig(CAMERAS["zed-vga"], scenario.world, rng)
    path = np.linspace((-0.3, 0.25, -1.3), (0, -0.25, -1.45), 6)
    pairs = [rig.capture(Pose(place, np.eye(3)), people) for place in path]
    rig.close()
    np.save(tmp_path / "sent.npy", [[view.image for view in pair] for pair in pairs])
    subprocess.run(
        [sys.executable, Path(__file__).parents[1] / "support/ros_peer.py", tmp_path], check=True, timeout=120
    )
    heard = np.load(tmp_path / "heard.npz")
    for pair, eyes in zip(pairs, heard["eyes"], strict=True):
        for view, eye in zip(pair, eyes):
            assert raw_detail_share(view.image, eye, view.labels().part >= Part.FACE.value) < 0.1
            assert np.array_equal(view.image[290:], eye[290:])
    # Forward, left and up. A new map is up to 2 cm off; a stale pose would be 10 cm off, and a wrong axis 15 or more.
    assert heard["position"] == pytest.approx([0.3, 0.5, 0.15], abs=0.06)
    assert "semantic" in str(heard["diagnostics"])
    node.terminate()
    assert node.wait() == 0, bench.log("ros")
