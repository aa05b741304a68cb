"""HIL sessions, with the simulator, the autopilot, the companion and the station as separate processes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.hil_bench import Line, wait_for

from veilwing import RunOptions, load_scenario, run
from veilwing.anonymizer.footage.video.reader import VideoReader
from veilwing.anonymizer.footage.video.writer import live_recording
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed
from veilwing.core.clock import now_us
from veilwing.core.frames import AnonymizedFrame
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.transport.codec import decode_video, encode_video
from veilwing.hil.transport.mavlink_links import SerialLink
from veilwing.hil.transport.messages import Ping
from veilwing.hil.transport.websocket import connect_to_companion

# From when it has seen faces for a while, the detector throws, stalls and misses, each in frames of their own.
FAULTY_DETECTOR = """
import time
from veilwing.anonymizer.detection.detector import Detector, load_detector
from veilwing.anonymizer.pipeline import Anonymizer
detect, anonymize, frames = Detector.__call__, Anonymizer.__call__, []
detector = load_detector("yunet", None)
def counting(self, raw):
    frames.append(1) if frames or len(detect(detector, raw.images[0])) >= 2 else None
    return anonymize(self, raw)
def faulty(self, image, hints=None):
    if len(frames) in (4, 5):
        raise RuntimeError(image)
    time.sleep(0.6 * (len(frames) == 8))
    return [] if len(frames) in (11, 12, 15) else detect(self, image, hints)
Anonymizer.__call__, Detector.__call__ = counting, faulty
"""


def status_of(address):
    with connect_to_companion(address, "check", os.environ["VEILWING_TOKEN"]) as (connection, _):
        connection.send(Ping(0))
        return [connection.receive(10), connection.receive(10)][1]


def heard_on(device):
    """The board as a ground station on `device` would see it."""
    with closing(SerialLink(device)) as link:
        while link.read():  # what has waited in the pseudo-terminal
            pass
        client = MavlinkClient(link)
        wait_for(lambda: client.poll(now_us()) or (client.connected() and client.position_yaw.any()))
        for _ in client.read_parameters(["COM_OBL_RC_ACT"]):
            client.poll(now_us())
    return client


def exposed_faces(pictures, captures):
    """For each face in `pictures` whose eyes are in view, whether it is raw, by the capture that is most like it."""
    small = np.array([cv2.pyrDown(np.hstack(raw.images)) for raw, _ in captures], np.int16)
    for picture in pictures:
        raw, truth = captures[np.abs(small - cv2.pyrDown(picture)).mean(axis=(1, 2, 3)).argmin()]
        for before, after, sightings in zip(raw.images, np.hsplit(picture, 2), truth.sightings):
            for seen in (seen for seen in sightings if seen.points.min() >= 0):
                area = slice(*seen.box[1::2]), slice(*seen.box[::2])
                yield is_exposed(before[area], after[area], seen.mask)


def jpegs_in(stream):
    pieces = re.findall(rb"\xff\xd8\xff\xe0.*?\xff\xd9", bytes(stream), re.DOTALL)
    return [cv2.imdecode(np.frombuffer(piece, np.uint8), cv2.IMREAD_COLOR) for piece in pieces]


def test_no_raw_face_goes_out_while_the_detector_the_camera_and_the_link_fail(
    bench, hover_script, veilwing, tmp_path, captures
):
    usb, _ = bench.board()
    onboard = bench.onboard(toml="[failsafe]\nstation_lost_s = 20", first=FAULTY_DETECTOR)
    camera, wifi = Line(onboard), Line(onboard)
    bench.station(wifi.address, "--record")

    def drop_outs():
        wait_for(lambda: sum(heard.count(b"JFIF") for heard in wifi.heard) > 22)
        camera.cut(1), time.sleep(1), wifi.cut(1)

    with ThreadPoolExecutor(1) as saboteur:
        saboteur.submit(drop_outs)
        options = RunOptions(autopilot="pixhawk", device=usb, onboard=camera.address)
        result = run(load_scenario(hover_script), tmp_path / "hil", options)
    assert result.passed, (result.criteria, result.problems)
    assert result.problems == [
        "The anonymizer dropped 2 frames on RuntimeError.",
        "The link to the companion dropped out, and was taken up again.",
    ]
    metrics = {name: estimate.value for name, estimate in result.metrics.items()}
    assert metrics["flight_completed"] == 1 and metrics["tracked_rate"] > 0 and metrics["ate_m_raw"] < 0.1
    assert 0 < metrics["skipped_frame_rate"] <= metrics["missed_deadline_rate"]
    assert 0 < metrics["latency_ms"] < metrics["latency_p95_ms"]
    assert metrics["latency_ms"] < metrics["round_trip_ms"]
    assert "no real board" in result.rig["autopilot"]
    assert bench.log("station").count("Connected to the companion") == 2

    bench.processes["station"].kill()  # its recording must play all the same
    [recording] = tmp_path.glob("station/recordings/*.mp4")
    downlink = [picture for heard in wifi.heard for picture in jpegs_in(heard)]
    for pictures in (downlink, [frame.images[0] for frame in VideoReader(recording)]):
        exposed = list(exposed_faces(pictures, captures))
        assert len(exposed) > 40 and not any(exposed)
    written = [path for name in ("onboard", "station") for path in (tmp_path / name).rglob("*") if path.is_file()]
    assert {path.name for path in written} == {recording.name, "log", "slam.log", "slam.yaml"}
    assert "[[" not in bench.log("onboard")

    # The same judge does find raw faces that have gone the same way.
    with live_recording(tmp_path / "leak.mp4", Fraction(5)) as record:
        for raw, _ in captures[25:30]:
            record(decode_video(encode_video(AnonymizedFrame(0, raw.images), raw.time_us)))
    leaked = list(exposed_faces([frame.images[0] for frame in VideoReader(tmp_path / "leak.mp4")], captures))
    assert leaked and all(leaked)

    report = json.loads((tmp_path / "hil/report.json").read_text())
    report["criteria"][0]["passed"], report["rig"]["autopilot"] = False, "[bold]another"
    (tmp_path / "worse.json").write_text(json.dumps(report))
    worse, better = (veilwing("compare", *[tmp_path / "hil", tmp_path / "worse.json"][::way]) for way in (1, -1))
    assert (worse.returncode, better.returncode) == (1, 0)
    assert "latency_p95_ms" in worse.stdout and "[bold]another" in worse.stdout


def flying(bench, script, usb, onboard):
    process = bench.start("run", script, "--autopilot", "pixhawk", "--device", usb, "--onboard", onboard, "--out", ".")
    wait_for(lambda: process.poll() is not None or status_of(onboard).position[2] > 1)
    assert process.poll() is None, bench.log("run")
    return process


@pytest.mark.long
def test_a_dead_companion_ends_in_the_autopilots_failsafe(bench, hover_script, tmp_path):
    usb, telem2 = bench.board()
    process = flying(bench, hover_script, usb, bench.onboard(telem2))
    bench.processes["onboard"].kill()
    assert process.wait() == 1, bench.log("run")
    report = json.loads((tmp_path / "run/report.json").read_text())
    assert re.match(r"The companion was lost .* failsafe went into Land\.", report["problems"][0])
    assert not heard_on(usb).armed()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.long
def test_a_stopped_run_lands_and_disarms_and_gives_the_board_its_parameters_back(bench, hover_script, veilwing, stop):
    usb, telem2 = bench.board()
    onboard = bench.onboard(telem2, '[failsafe]\nonboard_lost = "hold"')
    wait_for(lambda: status_of(onboard).connected)
    if stop == signal.SIGINT:
        checked = veilwing("doctor", "--autopilot", "pixhawk", "--device", usb, "--onboard", onboard)
        assert checked.returncode == 0 and "SYS_HITL 1" in checked.stdout, checked.stdout + checked.stderr
    process = flying(bench, hover_script, usb, onboard)
    os.killpg(process.pid, stop)
    process.stdout.read()  # which ends when the process that feeds the board does
    assert process.wait() == {signal.SIGINT: 130, signal.SIGKILL: -9}[stop], bench.log("run")
    board = heard_on(usb)
    assert not board.armed() and board.position_yaw[2] == pytest.approx(0, abs=0.15)
    assert board.parameters["COM_OBL_RC_ACT"] == 0


def test_a_board_that_is_not_in_hil_mode_and_another_anonymizer_are_refused(bench, hover_script, veilwing, tmp_path):
    usb, _ = bench.board("from veilwing.sim.autopilot.board import Board; Board.__init__.__defaults__ = ({},)")
    rig = "--autopilot", "pixhawk", "--device", usb, "--onboard", bench.onboard()
    for words, status, cause in (
        ((), 3, "does not report HIL mode"),
        (("--anonymizer", "blur"), 2, "would score blur"),
    ):
        done = veilwing("run", hover_script, *rig, *words, "--out", tmp_path)
        assert (done.returncode, len(done.stderr.splitlines())) == (status, 1), done.stderr
        assert cause in done.stderr


@pytest.mark.long
def test_a_plug_in_named_in_the_companions_file_flies(bench, short_script, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "examples/suite/frosted.py", tmp_path)
    usb, telem2 = bench.board()
    onboard = bench.onboard(telem2, '[anonymizer]\nmethod = "frosted:Frosted"')
    options = RunOptions(autopilot="pixhawk", device=usb, onboard=onboard, config=tmp_path / "onboard.toml")
    result = run(short_script, tmp_path / "hil", options)
    assert result.rig["anonymizer"].startswith("frosted:Frosted") and result.metrics["flight_completed"].value == 1
    assert result.metrics["exposed_face_rate"].n > 5 and result.metrics["keypoint_retention"].value < 0.1


@pytest.mark.long
def test_the_example_policy_and_slam_run_on_the_companion(bench, tmp_path):
    project = shutil.copytree(Path(__file__).parents[2] / "examples/suite", tmp_path / "project")
    for name in ("follower.py", "odometry.py"):
        shutil.copy(project / name, tmp_path)
    usb, _ = bench.board()
    onboard = bench.onboard(toml='[fence]\nnorth = [-2, 10]\neast = [-3, 3]\n[slam]\nsystem = "odometry:Odometry"')
    words = "-k", "on_the_companion", f"--veilwing-device={usb}", f"--veilwing-onboard={onboard}", "--veilwing-out=out"
    done = subprocess.run([sys.executable, "-m", "pytest", *words], cwd=project, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
    report = json.loads(next(project.glob("out/*/run-1/report.json")).read_text())
    assert report["rig"]["slam"].startswith("odometry:Odometry") and report["metrics"]["ate_m"]["value"] < 0.5
