"""The companion's Patrol command with a plan file, on the built-in autopilot in simulated time."""

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink
from support.flight_bench import CAMERA, SIMULATOR, Bench
from support.plan_files import back, circle, px4_coordinates, takeoff, waypoint, write_plan

from veilwing.core.px4 import HIL_MODE

FENCE = {"north": [-20, 40], "east": [-10, 10], "height": [0.5, 5]}


class SiteBench(Bench):
    """A bench whose take-off point lies `off` m north and east of the plan's home. With None, it is not reported."""

    def __init__(self, plan, off=None, origin="map", fence=FENCE, **config):
        super().__init__(patrol={"plan": plan, "origin": origin}, fence=fence, **config)
        self.off, self.mav = off, mavlink.MAVLink(None, srcSystem=1, srcComponent=1)

    def wait(self, seconds, until=lambda: False):
        def report_and_check():
            if self.off and self.drone.time_us % 200_000 == 0:
                latitude, longitude = px4_coordinates(*self.path[-1][:2] + self.off)
                message = self.mav.global_position_int_encode(
                    0, round(latitude * 1e7), round(longitude * 1e7), *[0] * 6
                )
                self.link.incoming += message.pack(self.mav)
            return until()

        return super().wait(seconds, report_and_check)

    def nearest_to(self, point):
        return np.linalg.norm(np.subtract(self.path, point), axis=1).min()


def test_a_plan_is_flown_at_its_own_coordinates_and_returns_to_the_take_off_point(tmp_path):
    bench = SiteBench(write_plan(tmp_path, takeoff(1), waypoint(6, 0, 1.5, hold=1), back()), off=(2, -3))
    bench.take_off()
    assert bench.ask("patrol")[0]
    assert bench.wait(40, lambda: not bench.status.armed) == pytest.approx([0, 0, 0], abs=0.3)
    assert not bench.status.armed and bench.nearest_to((4, 3, 1.5)) < 0.3


@pytest.mark.long
def test_about_the_take_off_point_a_plan_without_a_landing_ends_in_a_hold(tmp_path):
    bench = SiteBench(write_plan(tmp_path, takeoff(1), waypoint(3, 0, 1.5)), off=(900, 0), origin="takeoff")
    bench.take_off()
    assert bench.ask("patrol")[0]
    assert bench.wait(6) == pytest.approx([3, 0, 1.5], abs=0.3)
    assert bench.status.doing.startswith("hold") and bench.status.mode == "Offboard"


@pytest.mark.parametrize(
    ("off", "said"),
    [
        (None, "gave no latitude and longitude"),
        ((300, 400), "took off 500 m from the plan's home"),
        ((0, -4), "item 2 (MAV_CMD_NAV_WAYPOINT), east 1"),
        ((-8, 0), "the way to the plan's item 1 (MAV_CMD_NAV_TAKEOFF) enters the geofence's exclusion circle 1"),
    ],
)
def test_a_patrol_that_is_not_safe_from_here_is_refused(tmp_path, off, said):
    plan = write_plan(tmp_path, takeoff(1), waypoint(6, 8, 2), back(), fence=circle(False, -4, 0, 1))
    bench = SiteBench(plan, off)
    bench.wait(2)
    assert bench.ask("arm")[0] and bench.ask("takeoff", height=1)[0]
    bench.wait(5, lambda: bench.path[-1][2] > 0.5)
    accepted, text = bench.ask("patrol")
    assert not accepted and said in text


@pytest.mark.long
def test_in_a_hil_session_the_plans_home_is_the_take_off_point(tmp_path):
    bench = SiteBench(write_plan(tmp_path, takeoff(1), waypoint(3, 0, 1)), saved={HIL_MODE: 1}, camera=SIMULATOR)
    bench.wait(5)
    bench.flight_loop.begin(None, True, CAMERA)
    bench.take_off()
    assert bench.ask("patrol")[0] and bench.wait(6) == pytest.approx([3, 0, 1], abs=0.3)


@pytest.mark.long
def test_a_station_lost_at_speed_brings_it_back_promptly_and_inside_the_fence(tmp_path):
    plan = write_plan(tmp_path, takeoff(1), waypoint(39, 0, 2), hoverSpeed=8)
    bench = SiteBench(plan, origin="takeoff", failsafe={"station_lost": "return"})
    bench.take_off()
    assert bench.ask("patrol")[0]
    bench.wait(2)
    bench.station = False
    assert bench.wait(30, lambda: not bench.status.armed) == pytest.approx([0, 0, 0], abs=0.3)
    assert not bench.status.armed and 20 < np.max(bench.path, axis=0)[0] < 40
    assert np.abs(np.diff(bench.path[::10], 2, axis=0)).max() / 0.2**2 < 5  # m/s^2


@pytest.mark.long
def test_a_patrol_stops_at_a_waypoint_that_it_cannot_reach(tmp_path):
    bench = SiteBench(write_plan(tmp_path, takeoff(1), waypoint(6, 0, 1), waypoint(6, 6, 1)), origin="takeoff")
    bench.take_off()
    client = bench.flight_loop._client
    send = client._send

    def send_short(setpoint):
        setpoint.position_yaw[0] = min(setpoint.position_yaw[0], 3)
        send(setpoint)

    client._send = send_short
    assert bench.ask("patrol")[0]
    assert bench.wait(20) == pytest.approx([3, 0, 1], abs=0.3) and "The patrol stopped" in bench.status.notice
