"""A policy steering the built-in autopilot, on frames that are made up."""

import sys
import threading
import time
from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from support.flight_bench import CAMERA

from veilwing import Control, Follow, GoTo, Hover, InputError, Land, Observation, Takeoff, Velocity
from veilwing.anonymizer.pipeline import Anonymized
from veilwing.core.frames import AnonymizedFrame
from veilwing.hil.config import Fence
from veilwing.hil.control import policy_thread
from veilwing.hil.control.ranging import person_in_camera_frame
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.flight.pilot import Pilot
from veilwing.hil.flight.plan import FlightPlan
from veilwing.hil.perception.pipeline import OnboardOutput
from veilwing.hil.transport.codec import packed_steps, steps_in
from veilwing.sim.vehicle.drone import Drone, built_in_autopilot

WIDE = Fence((-20, 20), (-20, 20), (0.5, 10))
IMAGES = (np.zeros((8, 8, 3), np.uint8),) * 2


def fly(*steps, fence=WIDE, has_frames=lambda seconds: True):
    """Returns the pilot, and the true north, east and height at each frame."""
    autopilot, link = built_in_autopilot()
    drone, path, calls = Drone(autopilot, np.random.default_rng(0)), [], 0
    pilot = Pilot(MavlinkClient(link), FlightPlan([Takeoff(1), *steps, Land()]), camera=CAMERA, fence=fence)
    while not (pilot.done or (path and not pilot.flying)):
        for _ in range(5):
            drone.step()
        pilot.tick(drone.time_us)
        if pilot.flying and drone.time_us % 100_000 == 0:
            path.append(drone.pose.position * (1, 1, -1))
            calls += pilot.wants_observations
            if has_frames(calls / 10):
                pilot.observe(OnboardOutput(Anonymized(AnonymizedFrame(drone.time_us, IMAGES), [], 0, 0)), waits=True)
    return pilot, np.array(path)


def test_a_velocity_is_along_the_heading_and_the_plan_goes_on_from_where_the_policy_ends():
    seen = []

    def sideways(observation):
        seen.append(observation)
        return Velocity(right=0.5)

    pilot, path = fly(GoTo(0, 0, heading=90), Control(sideways, 4), Hover(1))
    assert (pilot.completed, pilot.failure, pilot.problems) == (1, None, [])
    assert path[-1] == pytest.approx([-2, 0, 0], abs=0.2)
    assert [each.time_s for each in seen] == pytest.approx(np.arange(len(seen)) / 10, abs=1e-4) and len(seen) >= 39
    assert seen[-1].velocity == pytest.approx([-0.5, 0, 0], abs=0.1)
    assert seen[-1].attitude[2] == pytest.approx(np.pi / 2, abs=0.1)


def test_a_position_is_reached():
    _, path = fly(Control(lambda _: GoTo(1, -1, height=2, speed=1.5), 4))
    assert path[np.argmax(path[:, 2])] == pytest.approx([1, -1, 2], abs=0.2)


@pytest.mark.parametrize("command", [Velocity(50, -50, -50), GoTo(90, -90, 90, speed=50), Velocity(-9, 9, 9)])
def test_no_command_takes_the_vehicle_out_of_the_fence(command):
    heights = []

    def reckless(observation):
        heights.append(-observation.position[2])
        return command

    pilot, path = fly(Control(reckless, 5), fence=Fence((-3, 3), (-2, 2), (0.5, 2.5)))
    assert np.abs(path[:, :2]).max(axis=0) == pytest.approx([2.85, 1.85], abs=0.15)
    assert min(heights) >= 0.5 and path[:, 2].max() <= 2.5
    assert pilot.problems[0].startswith("The fence held the policy back for") and pilot.completed == 1


def test_without_frames_the_last_command_expires():
    _, path = fly(Control(lambda _: Velocity(1), 6), has_frames=lambda seconds: seconds < 1)
    assert path[-1, 0] == pytest.approx(2, abs=0.3)


def spin():
    while True:
        pass


@pytest.mark.parametrize(
    ("misbehave", "said"),
    [
        (lambda: 1 / 0, ["raised ZeroDivisionError, 1.", "1 / 0", "division by zero"]),
        (sys.exit, ["raised SystemExit"]),
        (lambda: None, ["returned what cannot be flown", "a Velocity or a GoTo, and not a NoneType"]),
        (lambda: Velocity(float("nan")), ["not finite"]),
        (lambda: time.sleep(1), ["gave no answer within 0.3 s", "time.sleep(1)"]),
        (spin, ["gave no answer", "in spin"]),
    ],
)
def test_a_policy_that_fails_ends_in_a_hold_and_a_landing_with_its_traceback(misbehave, said, monkeypatch):
    monkeypatch.setattr(policy_thread, "STALL_S", 0.3)
    threads = set(threading.enumerate())
    pilot, path = fly(Control(lambda seen: misbehave() if seen.time_s > 1 else Velocity(1), 20), GoTo(0, 5))
    assert all(words in pilot.failure for words in said) and "policy_thread" not in pilot.failure
    assert pilot.completed < 0.5 and path[-1] == pytest.approx([1.1, 0, 0], abs=0.3)
    for thread in set(threading.enumerate()) - threads:
        thread.join(5)
        assert not thread.is_alive()


@pytest.mark.parametrize("disparity", [6.0, 11.4, 20.7])
def test_a_persons_distance_comes_from_stereo_and_not_from_their_size(disparity):
    left = cv2.blur(np.random.default_rng(0).integers(256, size=(376, 672, 3), dtype=np.uint8), (3, 3))
    right = cv2.warpAffine(left, np.array([[1, 0, -disparity], [0, 1, 0]]), (672, 376))
    box = np.array([400.0, 100, 440, 210])
    depth = person_in_camera_frame((left, right), box, CAMERA)[2]
    assert depth == pytest.approx(350 * 0.12 / disparity, rel=0.03)
    assert person_in_camera_frame((0 * left, 0 * right), box, CAMERA)[2] == pytest.approx(350 * 1.7 / 110)


def test_follow_stays_with_its_person_when_another_comes_nearer():
    def observation(seconds, *places):
        people = np.array([[number, 0, 0, 0, 0, 1, *place, 0] for number, place in places], float)
        return Observation(people=people, state=np.zeros(9), seconds=np.array([seconds]))

    follow = Follow(3)
    follow(observation(0, (1, (4, 1))))
    command = follow(observation(0.1, (2, (2, -1)), (3, (4, 1))))
    assert command.forward > 0.5 and command.yaw_rate > 0


@dataclass
class Cruise:
    velocity: tuple

    def __call__(self, observation):
        return Velocity(*self.velocity)


def test_a_companion_loads_its_own_copy_of_a_policy_and_only_the_same_file(tmp_path):
    [loaded] = steps_in(packed_steps([Control(Cruise((1, 2)), 3)]), tmp_path)
    assert (loaded.policy(None), loaded.policy.velocity, loaded.seconds) == (Velocity(1, 2), (1, 2), 3)
    assert steps_in(packed_steps([Control(Follow(4.5), 3)]))[0].policy.distance == 4.5

    (tmp_path / "mine.py").write_text("def steer(observation):\n    return 7\n")
    names = {"__file__": str(tmp_path / "mine.py"), "__name__": "<run_path>"}
    exec((tmp_path / "mine.py").read_text(), names)
    packed, on_board = packed_steps([Control(names["steer"], 1)]), tmp_path / "companion"
    on_board.mkdir()
    (tmp_path / "mine.py").rename(on_board / "mine.py")
    assert steps_in(packed, on_board)[0].policy(None) == 7
    (on_board / "mine.py").write_text("def steer(observation):\n    return 8\n")
    with pytest.raises(InputError, match="differs from the simulator's"):
        steps_in(packed, on_board)
    for nameless in (lambda _: Velocity(), Cruise(np.ones(2))):
        with pytest.raises(InputError, match="top level of its file"):
            packed_steps([Control(nameless, 1)])
