"""The station's commands and the failsafes, on the built-in autopilot in simulated time."""

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink
from support.flight_bench import CAMERA, SIMULATOR, Bench

from veilwing.core.px4 import HIL_MODE, Mode, integer_parameter
from veilwing.hil.flight.plan import FlightPlan, Land, Takeoff
from veilwing.hil.transport.messages import Command


@pytest.mark.parametrize("position", [pytest.param("gps", marks=pytest.mark.long), "slam"])
def test_each_command_is_flown_and_none_leaves_the_fence(position):
    bench = Bench(gps=position == "gps", autopilot={"position": position}, patrol={"points": [[1, 0, 1], [1, 1, 1.5]]})
    bench.take_off()
    for outside in ({"north": 2.1}, {"east": -7}, {"height": 0.2}, {"north": np.nan}):
        accepted, text = bench.ask("goto", **outside)
        assert not accepted and "outside the fence" in text
    assert bench.ask("patrol")[0]
    for point in ([1, 0, 1], [1, 1, 1.5], [1, 0, 1]):
        assert bench.wait(10, lambda: np.allclose(bench.path[-1], point, atol=0.1)) == pytest.approx(point, abs=0.1)  # noqa: B023
    assert bench.ask("goto", north=-1.5, east=0, height=1)[0]
    halted = bench.wait(3)
    assert bench.ask("hold")[0]
    assert bench.wait(3) == pytest.approx(halted, abs=0.15)
    assert bench.ask("return")[0]
    assert bench.wait(20, lambda: not bench.status.armed) == pytest.approx([0, 0, 0], abs=0.15)
    assert not bench.status.armed


def test_what_makes_no_sense_is_refused_and_the_autopilots_reason_is_shown():
    bench = Bench(gps=False)
    bench.wait(1)
    assert bench.ask("takeoff") == (False, "Refused on board: it is not armed.")
    assert bench.ask("arm") == (False, "The autopilot did not arm: Arming denied: estimator not ready")


@pytest.mark.parametrize(("action", "end"), [("land", [1, 0, 0]), ("return", [0, 0, 0]), ("hold", [1, 0, 1])])
@pytest.mark.long
def test_a_lost_station_ends_in_the_configured_failsafe(action, end):
    bench = Bench(failsafe={"station_lost": action})
    bench.take_off()
    bench.ask("goto", north=1, height=1)
    bench.station = False
    bench.wait(4)
    assert bench.status.doing == f"{action}, because the station was lost"
    assert bench.wait(15, lambda: not bench.status.armed) == pytest.approx(end, abs=0.12)
    assert bench.status.armed == (action == "hold")


@pytest.mark.parametrize(("action", "height"), [("land", 0), ("hold", 1)])
def test_a_dead_companion_ends_in_the_configured_failsafe(action, height):
    bench = Bench(failsafe={"onboard_lost": action})
    bench.take_off()
    for _ in range(1500):
        bench.drone.step()
    assert -bench.drone.pose.position[2] == pytest.approx(height, abs=0.1)


def switch(bench, mode):
    """As a safety pilot would."""
    mavlink.MAVLink(bench.link).command_long_send(1, 1, mavlink.MAV_CMD_DO_SET_MODE, 0, 1, *mode.value, 0, 0, 0, 0)


@pytest.mark.parametrize("action", ["land", "return", "hold"])
@pytest.mark.long
def test_a_safety_pilot_keeps_the_vehicle_even_if_the_station_is_lost_before_a_heartbeat_tells(action):
    bench = Bench(failsafe={"station_lost": action})
    bench.take_off()
    bench.wait(1, lambda: bench.drone.time_us % 1_000_000 == 900_000)  # heartbeats are at 0.4 s
    bench.station = False
    bench.wait(2.7)
    switch(bench, Mode.HOLD)
    assert bench.wait(4) == pytest.approx([0, 0, 1], abs=0.1)
    assert (bench.status.mode, bench.status.doing) == ("Hold", "")
    assert bench.status.notice == "The safety pilot or another ground station changed the mode to Hold."


def test_a_command_that_has_not_taken_hold_when_the_station_is_lost_is_called_off():
    bench = Bench(failsafe={"station_lost_s": 1}, patrol={"points": [[1, 0, 1], [1, 1, 1]]})
    bench.take_off()
    switch(bench, Mode.HOLD)
    bench.wait(1.1)
    bench.station = False
    bench.flight_loop.command(Command("patrol"))
    assert bench.wait(5)[:2] == pytest.approx([0, 0], abs=0.1)


def test_after_a_restart_in_the_air_it_sets_its_failsafe_and_only_holds_or_lands():
    bench = Bench(failsafe={"onboard_lost": "hold"})
    bench.take_off()
    bench.start_companion()
    bench.wait(3)
    assert "only hold or land" in bench.ask("goto")[1]
    assert bench.ask("hold")[0]
    assert bench.autopilot.parameters["COM_OBL_RC_ACT"] == integer_parameter(4)


def test_a_map_begun_in_the_air_is_not_steered_by_and_a_new_one_waits_for_the_ground():
    config = {"autopilot": {"position": "slam"}}
    bench = Bench(gps=False, **config)
    bench.take_off()
    bench.start_companion(**config)
    bench.wait(2)
    assert "no longer passed" in bench.status.problems[0] and not bench.flight_loop.allows_new_map(True)
    bench.wait(15, lambda: not bench.status.armed)
    assert bench.flight_loop.allows_new_map(False)
    bench.wait(1)
    assert not bench.status.problems and bench.ask("arm")[0]


def test_land_calls_off_an_arming():
    bench = Bench()
    bench.wait(5)
    bench.flight_loop.command(Command("arm"))
    bench.wait(0.5)
    bench.ask("land")
    bench.wait(3)
    assert not bench.status.armed


def test_with_a_simulated_camera_no_board_is_armed_whose_motors_would_turn():
    bench = Bench(camera=SIMULATOR)
    bench.wait(5)
    bench.flight_loop.begin(None, True, CAMERA)
    accepted, text = bench.ask("arm")
    bench.flight_loop.begin(FlightPlan([Takeoff(1), Land()]), True, CAMERA)
    bench.wait(4)
    assert not accepted and not bench.status.armed
    assert "does not report HIL mode" in text and bench.flight_loop.progress().error == text


def test_with_a_simulated_camera_it_arms_only_during_a_hil_session():
    bench = Bench(saved={HIL_MODE: 1}, camera=SIMULATOR)
    bench.wait(5)
    assert "no HIL session is running" in bench.ask("arm")[1]
    bench.flight_loop.begin(None, True, CAMERA)
    assert bench.ask("arm")[0]
    bench.wait(15, lambda: bench.flight_loop.progress().done)
    assert "no HIL session is running" in bench.ask("arm")[1]


@pytest.mark.long
def test_the_status_says_why_it_came_down_by_itself_until_it_is_armed_again():
    bench = Bench(failsafe={"station_lost_s": 1})
    bench.take_off()
    assert bench.status.notice == ""
    bench.station = False
    bench.wait(15, lambda: not bench.status.armed)
    assert bench.status.notice == "The companion commanded Land, because the station was lost."
    bench.station = True
    bench.take_off()
    assert bench.status.notice == ""
    bench.drone.has_gps = False
    bench.wait(20, lambda: not bench.status.armed)
    assert "failsafe changed the mode to Land" in bench.status.notice and "position lost" in bench.status.notice
