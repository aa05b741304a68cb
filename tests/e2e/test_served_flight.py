"""`veilwing serve --score` and `--anonymizer`, with AirSim's own client as the outside program."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import airsim
import numpy as np
import pytest


@contextmanager
def scoring(script, out):
    words = "serve", script, "--port", 0, "--score", out, "--anonymizer", "solid", "--set", "camera_hz=3"
    command = [sys.executable, "-m", "veilwing", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            client = airsim.MultirotorClient(port=int(server.stdout.readline().rpartition(":")[2]), timeout_value=120)
            client.enableApiControl(True)
            yield server, client
        finally:
            server.kill()


@pytest.mark.long
def test_an_outside_program_gets_anonymized_pictures_and_its_flight_is_scored(short_script, tmp_path, detector):
    with scoring(short_script, tmp_path) as (server, client):
        client.moveToZAsync(-1.4, 1).join()
        requests = [airsim.ImageRequest(name, airsim.ImageType.Scene, False, False) for name in ("0", "1", "2")]
        for reply in client.simGetImages(requests):
            image = np.frombuffer(reply.image_data_uint8, np.uint8).reshape(reply.height, reply.width, 3)
            assert (image.max(axis=2) == 0).sum() > 2000 and all(face.score < 0.8 for face in detector(image))
        client.landAsync().join()
        assert server.wait(200) in (0, 1), server.stdout.read()
    report = json.loads((tmp_path / "report.json").read_text())
    assert [each["metric"] for each in report["criteria"]] == ["exposed_face_rate", "ate_m"]
    assert report["metrics"]["exposed_face_rate"]["n"] > 10 and report["metrics"]["ate_m"]["value"] < 0.1
    assert report["problems"] == [] and "outside program" in report["rig"]["sim"]


@pytest.mark.long
@pytest.mark.parametrize("ending", ["Ctrl-C", "a wall", "nothing flown"])
def test_a_flight_that_does_not_land(short_script, tmp_path, ending):
    with scoring(short_script, tmp_path) as (server, client):
        if ending != "nothing flown":
            client.takeoffAsync().join()
        if ending == "a wall":
            client.moveByVelocityAsync(-2, 0, 0, 3).join()
        else:
            time.sleep(0.5)
            server.send_signal(signal.SIGINT)
        said, code = server.stdout.read(), server.wait()
    if ending == "nothing flown":
        assert code == 2 and "never took off" in said and not list(tmp_path.iterdir())
    else:
        assert ("Collision with the scenery" if ending == "a wall" else "stopped while the vehicle was in") in said
        assert (tmp_path / "report.html").exists() and (code == 1 or ending != "a wall")
