"""The link to PX4 SITL: against recordings of it, against a stand-in, and against the real one where it is named."""

import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink
from support.flight_bench import SLAM, VISION, Bench, move_slams_origin
from support.px4_build import STAND_IN, build_with
from support.tlog import recorded

from veilwing.core.errors import InputError, RigError
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.flight.pilot import Pilot
from veilwing.hil.flight.plan import FlightPlan, GoTo, Land, Takeoff
from veilwing.scenarios.rigs import autopilots
from veilwing.scenarios.rigs.factory import RigOptions
from veilwing.sim.px4 import lockstep
from veilwing.sim.px4.lockstep import Channel, Lockstep, Px4Autopilot
from veilwing.sim.sensors.error_models import IDEAL
from veilwing.sim.vehicle.airframe import load_airframe
from veilwing.sim.vehicle.drone import Drone

pytestmark = pytest.mark.xdist_group("px4's ports")


@pytest.fixture
def stand_in(tmp_path):
    return build_with(tmp_path / "a build", f'exec "{sys.executable}" "{STAND_IN}" "$@"')


@pytest.fixture
def wired():
    """A drone on the simulator link, and PX4's end of that link."""
    with (
        socket.create_server(("127.0.0.1", 0)) as door,
        socket.create_connection(door.getsockname()) as theirs,
        door.accept()[0] as ours,
    ):
        link = Lockstep(ours)
        yield (
            Drone(Px4Autopilot(link), np.random.default_rng(0), True, IDEAL, load_airframe("iris")),
            link,
            Channel(theirs, "us"),
        )


def answer(time_us, *controls):
    return mavlink.MAVLink_hil_actuator_controls_message(time_us, [*controls, *[0] * 12], 129, 1).pack(
        mavlink.MAVLink(None)
    )


def hop(connection):
    drone, pilot = (
        connection.vehicle(np.random.default_rng(0), True),
        Pilot(MavlinkClient(connection.link), FlightPlan([Takeoff(1), GoTo(1, 0), Land()])),
    )
    while not pilot.done:
        drone.step()
        pilot.tick(drone.time_us)
    assert pilot.failure is None
    assert drone.vehicle.position == pytest.approx([1, 0, 0], abs=0.2)


def is_running(logs):
    return Path("/proc", re.search(r"pid (\d+)", (logs / "px4.log").read_text())[1]).exists()


def test_our_sensor_messages_are_like_those_that_real_px4_got_ready_on(data, wired):
    drone, _, px4 = wired
    theirs, ours = [m for time, m in recorded(data / "px4/simlink_10s.tlog") if time <= 1], []
    while drone.time_us < 1_000_000:  # with no answer at all, as while PX4 boots
        drone.step()
        ours += px4.receive(1)
    for kind, needs, fields in (
        ("HIL_SENSOR", 0x003F, {"xacc": 0.02, "zacc": 0.02, "zgyro": 0.001}),
        ("HIL_SENSOR", 0x01C0, {"xmag": 0.002, "ymag": 0.002, "zmag": 0.002}),
        ("HIL_SENSOR", 0x1A00, {"abs_pressure": 0.1}),
        ("HIL_GPS", 0, {"lat": 5, "lon": 5, "alt": 50, "vn": 4, "fix_type": 0, "eph": 0, "satellites_visible": 0}),
    ):
        real, mine = (
            [m for m in each if m.get_type() == kind and getattr(m, "fields_updated", 0) & needs == needs]
            for each in (theirs, ours)
        )
        assert len(mine) == pytest.approx(len(real), abs=2)
        for name, tolerance in fields.items():
            means = [np.mean([getattr(m, name) for m in each]) for each in (mine, real)]
            assert means[0] == pytest.approx(means[1], abs=tolerance), name


def test_real_px4s_answers_lift_our_vehicle(data, wired):
    drone, link, px4 = wired
    link.answering = False
    for _, message in recorded(data / "px4/simlink_10s.tlog"):
        if message.get_type() == "HIL_ACTUATOR_CONTROLS" and drone.vehicle.position[2] > -0.3:
            drone.time_us = message.time_usec
            px4.write(message.get_msgbuf())
            drone.step()
            px4.receive(0)
    assert drone.vehicle.position[2] <= -0.3


def test_a_px4_that_falls_silent_is_waited_for_once_and_then_again_when_it_answers(wired, monkeypatch):
    drone, link, px4 = wired
    monkeypatch.setattr(lockstep, "PATIENCE_S", 0.05)
    px4.write(answer(0, 0.5, -1, np.nan, 2))
    assert link.listen(5)
    drone.step()
    assert link.owes_answer
    drone.step()
    assert not link.owes_answer
    px4.write(answer(drone.time_us, 0.5, -1, np.nan, 2))
    while not link.answering:
        drone.step()
    assert link.owes_answer
    assert (drone.vehicle.rotor_speeds / drone.vehicle.rotor_speeds[3]) ** 2 == pytest.approx([0.5, 0, 0, 1])


@pytest.mark.parametrize("build", ["stand_in", "real_px4"])
@pytest.mark.long
def test_two_flights_side_by_side_do_not_collide(request, build, tmp_path):
    build = request.getfixturevalue(build)

    def flown(logs):
        logs.mkdir()
        with autopilots.px4(build, 0, logs) as connection:
            hop(connection)
        assert (logs / "px4.ulg").read_bytes().startswith(b"ULog")
        return connection.description

    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(flown, [tmp_path / "a", tmp_path / "b"]))) == 2


def test_real_px4_stays_landed_and_then_in_place_when_its_estimator_resets(real_px4, tmp_path):
    with autopilots.px4(real_px4, 0, tmp_path, VISION) as connection:
        bench = Bench(gps=False)
        bench.drone, bench.link = connection.vehicle(np.random.default_rng(0), False), connection.link
        bench.start_companion(autopilot=SLAM)
        bench.wait(8)
        accepted, text = bench.ask("arm")
        assert accepted, text
        move_slams_origin(bench, (0, 0, 2.5))
        bench.wait(4)
        assert bench.flight_loop._client._local.offset[2] == pytest.approx(2.5, abs=0.1)  # it did reset
        assert np.max(bench.path, axis=0)[2] < 0.01
        assert bench.ask("takeoff", height=1)[0]
        assert bench.wait(9) == pytest.approx([0, 0, 1], abs=0.15)
        move_slams_origin(bench, (-3, 2, -4))
        bench.wait(6)
        assert np.abs(np.array(bench.path[-300:]) - (0, 0, 1)).max() < 0.3


def test_real_px4_gives_its_reason_and_is_not_armed_on_parameters_that_it_did_not_boot_with(real_px4, tmp_path):
    with autopilots.px4(real_px4, 0, tmp_path) as connection:
        bench = Bench(gps=False)
        bench.drone, bench.link = connection.vehicle(np.random.default_rng(0), False), connection.link
        bench.start_companion()
        bench.wait(8)
        assert "Arming denied" in bench.ask("arm")[1]
        assert bench.flight_loop._client.version >= (1, 14)
        bench.start_companion(autopilot=SLAM)
        bench.wait(2)
        for _ in range(2):
            assert "has not rebooted" in bench.ask("arm")[1]


def test_px4_is_stopped_after_an_error_which_gains_its_own_words(stand_in, tmp_path):
    with (
        pytest.raises(RigError, match=r"did not arm. On PX4's console: WARN \[health\] Preflight Fail: as a test$"),
        autopilots.px4(stand_in, 0, tmp_path),
    ):
        assert is_running(tmp_path)
        raise RigError("It did not arm")
    assert not is_running(tmp_path)


@pytest.mark.long
def test_a_px4_that_is_already_running_is_attached_to(tmp_path):
    later = f"import runpy, time; time.sleep(1); runpy.run_path({str(STAND_IN)!r}, run_name='__main__')"
    with (
        subprocess.Popen([sys.executable, "-c", later, "-i", "7", "-w", tmp_path]),
        autopilots.px4(None, 7, tmp_path) as connection,
    ):
        hop(connection)


def test_a_px4_that_does_not_start_gives_its_last_words_and_its_log(veilwing, short_script, tmp_path):
    build = build_with(tmp_path / "build", "echo no such airframe; exit 1")
    done = veilwing("run", short_script, "--autopilot", "px4", "--out", tmp_path / "out", VEILWING_PX4=str(build))
    assert (done.returncode, done.stderr) == (3, "Error: PX4 did not start: no such airframe\n")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["failed-px4.log"]


@pytest.mark.parametrize(
    "options",
    [{"px4": Path("b")}, {"autopilot": "px4", "px4": Path("b"), "px4_instance": 0}, {"actors": ["a"]}, {"sim": "x"}],
)
def test_options_that_would_do_nothing_are_refused(options):
    with pytest.raises(InputError):
        RigOptions(**options)


@pytest.mark.parametrize("build", ["stand_in", "real_px4"])
@pytest.mark.long
def test_px4_flies_airsims_own_vehicle_in_lockstep(request, build, veilwing, serving, short_script, tmp_path):
    words = ["--autopilot", "px4", "--px4", request.getfixturevalue(build), "--anonymizer", "solid", "--out", tmp_path]
    with serving(short_script, "--autopilot", "px4") as port:
        done = veilwing("run", short_script, "--sim", "airsim", "--airsim", f"127.0.0.1:{port}", *words)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads((tmp_path / "report.json").read_text())["rig"]["physics"] == "the server's, in lockstep"
    assert np.diff(np.loadtxt(tmp_path / "trajectory-truth.tum")[:, 0]) == pytest.approx(0.2)
    assert (tmp_path / "px4.log").is_file()
