"""`veilwing onboard` as a process, on a clip and on a stream."""

import os
import re
import socket
import subprocess
import sys
import threading
import tty
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from queue import Queue
from types import SimpleNamespace

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink

from veilwing import AnonymizerConfig, load_anonymizer
from veilwing.anonymizer.footage.video.formats import Encoding
from veilwing.anonymizer.footage.video.writer import VideoOptions, video_writer
from veilwing.anonymizer.privacy.exposure.raw_detail import raw_detail_share
from veilwing.core.camera import CAMERAS
from veilwing.core.clock import WallClock, Workload, now_us
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.core.thread_group import ThreadGroup
from veilwing.hil.perception.computer import SimulatedClock, load_profile
from veilwing.hil.perception.drivers import run_in_real_time
from veilwing.hil.perception.pipeline import OnboardPipeline
from veilwing.hil.perception.slam_supervisor import SlamLaunch, SlamSupervisor
from veilwing.hil.transport.codec import decode_video, encode_video
from veilwing.hil.transport.messages import Answer, Command, Ping, Seen, Status, Video
from veilwing.hil.transport.websocket import Refused, connect_to_companion
from veilwing.slam_eval.backends.protocol import READY
from veilwing.slam_eval.backends.settings import SlamCamera
from veilwing.slam_eval.backends.systems import SlamSystem

NO_AUTOPILOT = '[autopilot]\nlink = "udp:127.0.0.1:0"'
FACE = np.pad(np.ones((60, 60), bool), ((90, 90), (130, 130)))


@pytest.fixture
def clip(face, tmp_path):
    def write(name, eyes=1):
        with video_writer(tmp_path / name, Fraction(10), VideoOptions(Encoding(quality=8))) as add:
            for number in range(20):
                add(100_000 * number, np.hstack([face] * eyes))
        return tmp_path / name

    return write


def next_of(connection, kind, wanted=lambda _: True):
    for _ in range(2000):
        connection.send(Ping(0))
        for message in (connection.receive(20), connection.receive(20)):
            if isinstance(message, Video):
                connection.send(Seen())
            if isinstance(message, kind) and wanted(message):
                return message
    raise AssertionError(f"no {kind.__name__} came")


def test_only_anonymized_pairs_go_down_and_only_to_those_with_the_token(onboard, clip, face, token):
    clip("pair é.mp4", eyes=2)
    with onboard(f'[camera]\nsource = "pair é.mp4"\nfocal_px = 300\n{NO_AUTOPILOT}') as (address, process):
        with pytest.raises(Refused, match="another token"), connect_to_companion(address, "station", token + "?"):
            pass
        with connect_to_companion(address, "station", token) as (connection, hello):
            eyes = [eye for _ in range(4) for eye in decode_video(next_of(connection, Video)).images]
            for age_s, why in ((0, "no autopilot answers"), (2, "it was too long on its way")):
                connection.send(Command("arm", given_us=now_us() - age_s * 10**6))
                assert next_of(connection, Answer).text == f"Refused on board: {why}."
        assert not hello.simulated
        assert re.search(r"core file size +0 +0", Path(f"/proc/{process.pid}/limits").read_text())
    assert process.returncode == 0
    as_sent = decode_video(encode_video(AnonymizedFrame(0, (face,)), 0)).images[0]
    assert len(eyes) == 8
    assert max(raw_detail_share(face, eye, FACE) for eye in eyes) < 0.1 < 0.5 < raw_detail_share(face, as_sent, FACE)


def test_a_raw_frame_neither_goes_down_nor_shows_in_a_log(face):
    with pytest.raises(TypeError):
        encode_video(RawFrame(0, (face,)), 0)
    assert repr(RawFrame(7, (face,))) == "RawFrame(time_us=7)"


def test_heartbeats_go_on_while_vision_is_stuck_and_its_errors_are_not_quoted(onboard, clip, token):
    board, port = os.openpty()
    tty.setraw(port)
    stuck = """
import time
from veilwing.anonymizer.detection.detector import Detector
def fail_then_hang(_, image, hints=None, calls=[]):
    calls.append(1)
    if len(calls) < 3:
        raise ValueError(f"pixels {image}")
    time.sleep(600)
Detector.__call__ = fail_then_hang"""
    toml = f'[camera]\nsource = "{clip("a.mp4")}"\n[autopilot]\nlink = "{os.ttyname(port)}"'

    def has_dropped_both(status):
        return len(status.problems) == 2 and "2 frames" in status.problems[0]

    with onboard(toml, stuck) as (address, process), connect_to_companion(address, "station", token) as (connection, _):
        problems = next_of(connection, Status, has_dropped_both).problems
        assert problems == ["The anonymizer dropped 2 frames on ValueError.", "No frames come from the camera."]
        os.read(board, 9999)
        assert mavlink.MAVLink(None).parse_buffer(os.read(board, 9999))[0].get_type() == "HEARTBEAT"
        process.kill()
        assert "pixels" not in process.stderr.read()


def test_a_stream_that_drops_out_is_taken_up_again(onboard, clip, token):
    stream = clip("a.ts").read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as camera:
        camera.settimeout(30)
        toml = f'[camera]\nsource = "tcp://me:secret@127.0.0.1:{camera.getsockname()[1]}"\n{NO_AUTOPILOT}'
        with onboard(toml) as (address, process):
            for _ in range(2):
                with connect_to_companion(address, "station", token) as (connection, _):
                    with camera.accept()[0] as line:
                        line.sendall(stream)
                    assert decode_video(next_of(connection, Video)).images[0].shape == (240, 320, 3)
                    next_of(connection, Status, lambda status: status.problems)
            process.terminate()
            log = process.stderr.read()
    assert "The camera is back" in log and "secret" not in log


def test_slam_that_fails_or_outgrows_its_memory_starts_afresh_where_that_is_allowed(tmp_path):
    (tmp_path / "slam.py").write_text(f"import os, time; os.write(0, {READY!r}); time.sleep(60)")
    system = SlamSystem("idle", [sys.executable, str(tmp_path / "slam.py")], tmp_path, lambda _: "")
    camera, clock = SlamCamera.of(CAMERAS["zed-vga"], 10), SimulatedClock()
    with closing(SlamSupervisor(SlamLaunch(system, tmp_path / "log", map_mb=50), clock)) as running:
        running.begin(camera)

        def renewed(allowed=bool, after_s=10):
            before, running.allows_new_map = running.worker, allowed
            clock.time_us += after_s * 10**6
            running.supervise()
            return running.worker is not before

        assert not renewed()
        running.worker.resident_mb = lambda: 100
        assert not renewed(lambda _: False) and renewed() and not renewed()
        running.worker.failure = "crashed"
        assert renewed() and not running.worker.failure
        running.worker.failure = "crashed again at once"
        assert not renewed(after_s=1)
        running.allows_new_map = lambda _: False  # as when a camera comes back at another size in a flight by SLAM
        running.begin(camera)
        assert running.worker is None and renewed()


def test_video_does_not_wait_for_slam_and_what_slam_skips_is_still_reported(face):
    busy, may_go_on, shown, done = threading.Event(), threading.Event(), Queue(), Queue()
    pipeline = OnboardPipeline(load_anonymizer(AnonymizerConfig("blur")), WallClock())
    pipeline.on_frame, pipeline.on_output = lambda stamp, _: shown.put(stamp.time_us), lambda *both: done.put(both)
    pipeline.begin(None)
    pipeline.slam.worker = SimpleNamespace(track=lambda _, people: busy.set() or (may_go_on.wait(30) and "a pose"))
    with closing(ThreadGroup()) as threads:
        run_in_real_time(pipeline, threads)
        for time_us in range(4):
            pipeline.submit(RawFrame(time_us, (face,)), 0)
            assert shown.get(timeout=20) == time_us and busy.wait(20)
        outcomes = [done.get(timeout=20) for _ in range(2)]
        may_go_on.set()
        outcomes += [done.get(timeout=20) for _ in range(2)]
    assert [(stamp.time_us, bool(each.pose)) for stamp, each in outcomes] == [(1, 0), (2, 0), (0, 1), (3, 1)]


def test_the_users_own_anonymizer_runs_on_board_from_beside_the_file(onboard, clip, token, tmp_path):
    (tmp_path / "mine.py").write_text("def white(seed): return lambda frame: [0 * each + 255 for each in frame.images]")
    toml = f'[camera]\nsource = "{clip("a.mp4")}"\n[anonymizer]\nmethod = "mine:white"\n{NO_AUTOPILOT}'
    away = onboard(toml, "import os; os.chdir('/')")
    with away as (address, _), connect_to_companion(address, "station", token) as (connection, hello):
        assert decode_video(next_of(connection, Video)).images[0].min() > 250
    assert hello.rig["anonymizer"].startswith("mine:white (sha256 ")


def test_a_profile_has_a_cost_for_each_stage_that_ran(tmp_path):
    (tmp_path / "a.toml").write_text('[camera]\nrate_hz = 30\n[slam]\nsystem = "none"')
    words = ["profile", "--config", tmp_path / "a.toml", "--frames", "5", "-o", tmp_path / "computer.json"]
    small = "from veilwing.hil.perception import profiling; profiling._CAMERAS = ['zed-vga']; "
    small += "from veilwing.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", small, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    stages = load_profile(tmp_path / "computer.json").stages
    assert set(stages) == {"rectify", "detect", "read", "cover", "synthesize", "blend"}
    assert all(cost.mean_ms(Workload("", 0.005, 1)) > 0 for cost in stages.values())


def test_the_doctor_says_what_is_wrong_with_a_companion(clip, tmp_path, token):
    toml = f'[camera]\nsource = "{clip("a.mp4")}"\n[autopilot]\nlink = "{tmp_path}/ttyTHS0"'
    (tmp_path / "a.toml").write_text(f'{toml}\n[anonymizer]\nregion = "haed"')
    command = [sys.executable, "-m", "veilwing", "doctor", "--config", tmp_path / "a.toml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    assert re.search(r"ok +camera +320x240, one eye", done.stdout)
    assert re.findall(r"FAIL +(\w+).*no such device", done.stdout) == ["autopilot"]
    assert re.search(r"FAIL +models.*Did you mean 'head'", done.stdout)
