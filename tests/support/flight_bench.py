"""The companion's flight loop on the built-in autopilot, in simulated time."""

import msgspec
import numpy as np
import pytest

from veilwing.core.camera import CAMERAS
from veilwing.core.pose import Pose
from veilwing.core.px4 import vision_parameters
from veilwing.hil.companion.flight_loop import FlightLoop
from veilwing.hil.config import OnboardConfig
from veilwing.hil.transport.messages import Command
from veilwing.sim.vehicle.drone import Drone, built_in_autopilot

CAMERA = CAMERAS["zed-vga"]
EYE = CAMERA.eyes[0]

VISION = vision_parameters(200_000)

SLAM = {"position": "slam"}

SIMULATOR = {"source": "simulator"}


class Bench:
    """A companion with a real camera, unless `camera` says otherwise, and an autopilot that has booted with `saved`."""

    def __init__(self, gps=True, saved=None, eye=EYE, **config):
        self.autopilot, self.link = built_in_autopilot(({} if gps else VISION) if saved is None else saved)
        self.drone, self.answers, self.station = Drone(self.autopilot, np.random.default_rng(0), gps), [], True
        self.path, self.eye = [], eye
        self.start_companion(**config)

    def start_companion(self, pending_reboot=None, **config):
        config["camera"] = {"source": "/dev/video0", "focal_px": 350, **config.get("camera", {})}
        self.flight_loop = FlightLoop(
            msgspec.convert(config, OnboardConfig), self.link, self.answers.append, pending_reboot
        )

    def wait(self, seconds, until=lambda: False):
        eye = self.eye
        for _ in range(round(seconds * 50)):
            for _ in range(5):
                self.drone.step()
            if self.station:
                self.flight_loop.on_station_message(self.drone.time_us)
            if self.drone.time_us % 100_000 < 20_000:
                self.flight_loop.on_slam_pose(self.drone.time_us, eye.inverse() @ self.drone.pose @ eye)
            self.flight_loop.tick(self.drone.time_us)
            self.path.append(self.drone.pose.position * (1, 1, -1))
            if until():
                break
        return self.path[-1]

    def ask(self, order, **place):
        self.answers.clear()
        self.flight_loop.command(Command(order, **place))
        self.wait(20, lambda: self.answers)
        return self.answers[0].accepted, self.answers[0].text

    def take_off(self):
        self.wait(2)
        assert self.ask("arm") == (True, "The autopilot accepted, and is armed.")
        assert self.ask("takeoff", height=1) == (True, "The autopilot is in Offboard, and follows.")
        assert self.wait(5.5) == pytest.approx([0, 0, 1], abs=0.1)

    @property
    def status(self):
        return self.flight_loop.status([])


def move_slams_origin(bench, shift):
    """From now on SLAM's poses are off by `shift`, and the estimator resets to the first of them."""
    send = bench.flight_loop._client.send_odometry
    bench.flight_loop._client.send_odometry = lambda time, body: send(time, Pose(body.position + shift, body.rotation))
    bench.flight_loop._client.vision_resets += 1
