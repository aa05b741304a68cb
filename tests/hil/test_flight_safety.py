"""Estimator resets, reboots, the camera's mount, and what a board must be before it flies."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink
from scipy.spatial.transform import Rotation
from support.flight_bench import EYE, SIMULATOR, SLAM, VISION, Bench, move_slams_origin
from support.tlog import recorded

from veilwing.core.camera import CAMERAS
from veilwing.core.errors import RigError
from veilwing.core.pose import Pose
from veilwing.core.px4 import integer_parameter
from veilwing.hil.companion import checks
from veilwing.hil.flight.local_position import LocalPosition
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.flight.pending_reboot import PendingReboot
from veilwing.hil.flight.pilot import Pilot
from veilwing.hil.flight.plan import FlightPlan, Hover, Land, Takeoff
from veilwing.sim.autopilot import autopilot as built_in
from veilwing.sim.vehicle.drone import Drone, built_in_autopilot


@pytest.mark.parametrize("down_m", [-2.5, 2.5])
def test_arm_alone_never_takes_off_and_a_take_off_counts_from_the_ground_whatever_resets(down_m):
    bench = Bench(gps=False, autopilot=SLAM)
    bench.wait(5)
    assert bench.ask("arm")[0]
    move_slams_origin(bench, (0.5, 0, down_m))
    bench.wait(5)
    assert bench.status.armed and np.max(bench.path, axis=0)[2] < 0.01
    assert bench.ask("takeoff", height=1)[0]
    assert bench.wait(6) == pytest.approx([0, 0, 1], abs=0.1)


def test_a_reset_in_flight_moves_neither_the_vehicle_nor_its_home():
    bench = Bench(gps=False, autopilot=SLAM)
    bench.take_off()
    bench.ask("goto", north=1.5, height=1)
    bench.wait(1.5)
    move_slams_origin(bench, (-3, 2, 2.5))
    since = len(bench.path)
    assert bench.wait(5) == pytest.approx([1.5, 0, 1], abs=0.12)
    assert np.abs(np.array(bench.path[since:])[:, 1:] - (0, 1)).max() < 0.15
    bench.ask("return")
    assert bench.wait(20, lambda: not bench.status.armed) == pytest.approx([0, 0, 0], abs=0.15)


def test_a_plan_is_flown_from_where_the_vehicle_stands_though_the_estimate_is_elsewhere():
    autopilot, link = built_in_autopilot(VISION)
    drone, path = Drone(autopilot, np.random.default_rng(0), gps=False), []
    pilot = Pilot(MavlinkClient(link), FlightPlan([Takeoff(1), Hover(1), Land()]), 200_000)
    while not pilot.done:
        drone.step()
        pilot.tick(drone.time_us)
        path.append(drone.vehicle.position)
        if drone.time_us % 100_000 == 0 and len(path) > 50:
            pilot._client.send_odometry(drone.time_us, Pose(path[-50] + (3, 0, 2.5), drone.vehicle.rotation))
    assert np.abs(path).max(axis=0) == pytest.approx([0, 0, 1], abs=0.15)


def test_real_px4s_heading_reset_in_a_climb_is_not_taken_for_a_jump_in_position(data):
    position, counters = LocalPosition(), set()
    for time, message in recorded(data / "px4/square_offboard.tlog"):
        if message.get_type() == "ODOMETRY":
            position.update(message, armed=time > 5)
            counters |= {message.reset_counter} if time > 5 else set()
    assert len(counters) == 2
    assert position.offset.any() and np.abs(position.offset).max() < 0.02


def test_it_arms_on_vision_only_after_the_reboot_that_its_parameters_need():
    bench = Bench(gps=False, saved={}, autopilot=SLAM)
    bench.wait(6)
    accepted, text = bench.ask("arm")
    assert not accepted and "has not rebooted since EKF2_EV_DELAY and EKF2_HGT_REF changed" in text
    bench.wait(15)
    assert not bench.status.armed  # not by itself, long after the button was pressed
    bench.take_off()


def test_an_autopilot_that_does_not_reboot_is_not_armed_even_after_the_companion_restarts(tmp_path):
    bench = Bench(gps=False, saved={})
    reboot, bench.autopilot._boot = bench.autopilot._boot, lambda: None

    def armed_by_a_new_companion():
        bench.start_companion(PendingReboot(tmp_path / "pending.json"), autopilot=SLAM)
        bench.wait(6)
        return bench.ask("arm")[0]

    assert not armed_by_a_new_companion() and not bench.ask("arm")[0] and not armed_by_a_new_companion()
    reboot()
    assert armed_by_a_new_companion()


def test_a_change_by_another_program_needs_the_reboot_too():
    bench = Bench(gps=False, autopilot=SLAM)
    bench.wait(5)
    for value in (1, 3):
        mavlink.MAVLink(bench.link).param_set_send(1, 1, b"EKF2_HGT_REF", integer_parameter(value), 6)
        bench.wait(0.1)
    assert "has not rebooted since EKF2_HGT_REF changed" in bench.ask("arm")[1]


@pytest.mark.parametrize("in_session", [False, True])
def test_a_tilted_camera_gives_the_autopilot_the_bodys_pose(in_session):
    if in_session:
        camera = replace(CAMERAS["zed-vga"], pitch=np.radians(35))
        bench = Bench(False, {**VISION, "SYS_HITL": 1}, camera.eyes[0], camera=SIMULATOR)
        bench.flight_loop.begin(None, False, camera)
    else:
        mount = Rotation.from_euler("ZYX", [20, -35, 180], degrees=True).as_matrix()
        eye = Pose(np.array([0.2, 0, 0.05]) + mount @ (0, -0.06, 0), mount @ EYE.rotation)
        angles = {"yaw_deg": 20, "pitch_deg": 35, "roll_deg": 180}
        bench = Bench(False, eye=eye, autopilot=SLAM, camera={"mount": [0.2, 0, 0.05], **angles})
    bench.take_off()
    bench.ask("goto", north=1, east=1, height=1.5)
    assert bench.wait(7) == pytest.approx([1, 1, 1.5], abs=0.1)
    assert bench.status.slam == pytest.approx(bench.path[-1], abs=0.05)


def test_the_companion_is_a_ground_station_to_px4_only_while_a_station_is_connected():
    bench = Bench(failsafe={"station_lost_s": 1})
    write, sent = bench.link.write, bytearray()
    bench.link.write = lambda data: sent.extend(data) or write(data)
    for bench.station, kind in ((True, mavlink.MAV_TYPE_GCS), (False, mavlink.MAV_TYPE_ONBOARD_CONTROLLER)):
        bench.wait(1.5)
        sent.clear()
        bench.wait(3)
        assert {m.type for m in mavlink.MAVLink(None).parse_buffer(sent) if m.get_type() == "HEARTBEAT"} == {kind}


@pytest.mark.parametrize("is_ground_station", [False, True])
def test_like_px4_the_built_in_autopilot_gives_its_reasons_only_to_a_ground_station(is_ground_station):
    autopilot, link = built_in_autopilot()
    drone, client = Drone(autopilot, np.random.default_rng(0), gps=False), MavlinkClient(link)
    client.is_ground_station, client.timeout_s = is_ground_station, 2
    with pytest.raises(RigError, match="did not arm") as refusal:
        for _ in client.arm():
            drone.step()
            client.poll(drone.time_us)
    assert ("Arming denied" in str(refusal.value)) == is_ground_station


@pytest.mark.parametrize(("version", "armed"), [(0x010D03FF, False), (0x010E00FF, True), (0, True)])
def test_px4_before_v1_14_is_not_armed(monkeypatch, version, armed):
    monkeypatch.setattr(built_in, "_VERSION", version)
    bench = Bench()
    bench.wait(5)
    accepted, text = bench.ask("arm")
    assert accepted == armed and ("runs PX4 v1.13.3. Veilwing needs v1.14 or later" in text) != armed


OWN_AIRFRAME = {"SYS_AUTOSTART": 6001, "COM_RC_IN_MODE": 3, "GPS_1_CONFIG": 201, "UAVCAN_ENABLE": 0}
OWN_AIRFRAME |= {"UAVCAN_EC_FUNC1": 0, "SYS_AUTOCONFIG": 0, "SENS_BOARD_ROT": 0, "CA_ROTOR_COUNT": 4}
HIL_AIRFRAME = OWN_AIRFRAME | {"SYS_AUTOSTART": 1001, "SYS_HITL": 1, "GPS_1_CONFIG": 0}


@pytest.mark.parametrize(
    ("saved", "for_hil", "gps", "fault"),
    [
        (OWN_AIRFRAME, False, True, None),
        (OWN_AIRFRAME | {"COM_RC_IN_MODE": 1}, False, True, "COM_RC_IN_MODE to 3: it is 1.*kill switch"),
        (OWN_AIRFRAME | {"COM_RC_IN_MODE": 4}, False, True, "COM_RC_IN_MODE to 3: it is 4"),
        (OWN_AIRFRAME | {"SYS_HITL": 1}, False, True, "Set SYS_HITL to 0"),
        (OWN_AIRFRAME | {"GPS_1_CONFIG": 0}, False, False, "GPS_1_CONFIG and UAVCAN_ENABLE are 0"),
        (OWN_AIRFRAME | {"GPS_1_CONFIG": 0, "UAVCAN_ENABLE": 2}, False, True, None),
        (OWN_AIRFRAME | {"UAVCAN_EC_FUNC1": 101}, False, True, "Motors are assigned to CAN"),
        (HIL_AIRFRAME, False, False, "the HIL airframe.*SYS_HITL.*GPS_1_CONFIG"),
        (HIL_AIRFRAME, True, False, None),
        (OWN_AIRFRAME, True, False, "SYS_AUTOSTART to 1001 and SYS_AUTOCONFIG to 1"),
        (HIL_AIRFRAME | {"CA_ROTOR_COUNT": 6}, True, False, "CA_ROTOR_COUNT is 6.*SYS_AUTOCONFIG to 1"),
        (HIL_AIRFRAME | {"SENS_BOARD_ROT": 4}, True, False, "Set SENS_BOARD_ROT to 0"),
        (HIL_AIRFRAME | {"COM_RC_IN_MODE": 0}, True, False, "Set COM_RC_IN_MODE to 3"),
    ],
)
def test_the_doctor_passes_a_board_only_if_it_is_set_up_for_what_is_to_fly(monkeypatch, saved, for_hil, gps, fault):
    autopilot, link = built_in_autopilot(saved)
    drone, link.close = Drone(autopilot, np.random.default_rng(0), gps), lambda: None
    monkeypatch.setattr(checks, "open_link", lambda _: link)
    monkeypatch.setattr(checks, "now_us", lambda: [drone.step() for _ in range(25)] and drone.time_us)
    with pytest.raises(RigError, match=fault) if fault else nullcontext():
        assert checks.board("the built-in autopilot", for_hil).startswith("PX4 v1.16.0, SYS_HITL")
