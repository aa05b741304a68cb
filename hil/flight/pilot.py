"""Flying a flight plan in OFFBOARD over MAVLink, on the caller's clock, real or simulated."""

from __future__ import annotations

from itertools import takewhile
from typing import Callable, Generator, Sequence

import numpy as np

from veilwing.core.camera import StereoCamera
from veilwing.core.errors import RigError
from veilwing.core.px4 import LAND_ON_LOSS, OFFBOARD_LOSS_ACTION, vision_parameters
from veilwing.hil.config import Fence
from veilwing.hil.control.controller import PolicyController
from veilwing.hil.flight.mavlink_client import MavlinkClient, Task
from veilwing.hil.flight.plan import Control, FlightPlan, Route, Step
from veilwing.hil.flight.takeoff import arm_on_the_ground
from veilwing.hil.flight.trajectory_follower import TrajectoryFollower
from veilwing.hil.perception.pipeline import OnboardOutput

_FIRST_POSE_S = 5.0
_ALMOST = 0.999  # the most that is completed of a plan that has not been flown to its end
_FAILSAFE_S = 60.0  # extra time allowed for a failsafe landing
_FAILSAFE_SINK_M_S = 0.5  # slower than PX4 lands


def flight_parameters(on_loss: int, vision_delay_us: int | None) -> dict[str, int | float]:
    """Returns the PX4 parameters for a flight: the offboard-loss action and, given a delay, those for vision.

    PX4's default on losing the setpoint stream is Position mode, which without RC input drifts as it descends.
    """
    return {OFFBOARD_LOSS_ACTION: on_loss, **({} if vision_delay_us is None else vision_parameters(vision_delay_us))}


def set_flight_parameters(client: MavlinkClient, on_loss: int, vision_delay_us: int | None) -> Task:
    """Sets the parameters before arming. If one needs a reboot, it asks for that and raises RigError."""
    yield from client.connect()
    yield from client.await_estimate()  # which carries the autopilot's uptime
    yield from client.set_parameters(flight_parameters(on_loss, vision_delay_us))
    if changed := client.pending_reboot.parameters:
        yield from client.reboot()
        raise RigError(
            f"Not armed: the autopilot has not rebooted since {' and '.join(changed)} changed. It was asked to reboot "
            "now; PX4 SITL must be restarted by hand. Then try again."
        )


class Pilot:
    """Flies one plan from arming to disarming, and exposes its progress and any failure as attributes."""

    def __init__(
        self,
        client: MavlinkClient,
        plan: FlightPlan | None,
        vision_delay_us: int | None = None,
        on_loss: int = LAND_ON_LOSS,
        camera: StereoCamera | None = None,
        fence: Fence | None = None,
    ) -> None:
        """With `vision_delay_us`, the autopilot's only source of position is odometry with that delay.

        Without a plan, the pilot only monitors a flight that someone else commands. `camera` and `fence` are for a
        plan with a `Control` step.
        """
        self.wants_frames = False
        self.flying = False  # from lift-off until touchdown
        self.done = False
        self.failure: str | None = None  # why the plan was not flown to its end
        self.completed = 0.0  # the fraction of the plan that was flown, from 0 to 1
        self.problems: list[str] = []  # of a policy
        self._client, self._vision_delay_us, self._on_loss = client, vision_delay_us, on_loss
        self._camera, self._fence = camera, fence or Fence()
        self._controller: PolicyController | None = None
        self._flown_s = 0.0  # of the plan
        client.is_ground_station = True  # a scenario is only ever flown in simulation
        client.odometry_sent_at = None  # poses sent in an earlier flight do not count
        self.steers = plan is not None
        self._script = self._await_flight() if plan is None else self._fly(plan)

    def tick(self, time_us: int) -> None:
        """Polls the autopilot and advances the flight by one step. Call it at 25 Hz or more.

        Raises RigError, with the autopilot's own reason, if the autopilot refuses to fly.
        """
        self._client.poll(time_us)
        next(self._script, None)

    @property
    def wants_observations(self) -> bool:
        """Whether a policy is steering."""
        return self._controller is not None

    def observe(self, output: OnboardOutput, waits: bool = False) -> None:
        """Passes a frame to the policy, if one is steering. With `waits` it blocks until the policy has answered."""
        if self._controller:
            self._controller.observe(output, waits)

    def hand_over(self, why: str) -> None:
        """Abandons the plan and from now on only monitors. `why` becomes the failure if the plan is unfinished."""
        if self.steers and not self.done:
            self.failure = self.failure or (why if self.completed < 1 else None)
            self.steers, self._script = False, self._watch()

    def _await_flight(self) -> Task:
        self.wants_frames = True
        while not self._client.armed():
            yield
        yield from self._watch()

    def _watch(self) -> Task:
        client = self._client
        while client.armed():
            self.flying = not client.on_ground()
            yield
        self.flying = self.wants_frames = False
        self.done = True

    def _fly(self, plan: FlightPlan) -> Task:
        client = self._client
        yield from self._get_ready()
        if not self.failure:
            yield from arm_on_the_ground(client)
            yield from self._fly_steps(plan.steps)
            yield from self._land()
        self.flying = self.wants_frames = False
        yield from client.until("disarm", lambda: not client.armed())
        self.done = True

    def _get_ready(self) -> Task:
        client = self._client
        yield from client.connect()
        if self._vision_delay_us is None:
            yield from client.until("get ready", client.ready)
        yield from set_flight_parameters(client, self._on_loss, self._vision_delay_us)
        if self._vision_delay_us is not None:
            self.wants_frames, give_up_at = True, client.now + _FIRST_POSE_S
            while client.odometry_sent_at is None and client.now < give_up_at:
                yield
            if client.odometry_sent_at is None:
                self.failure = f"It never armed: in {_FIRST_POSE_S:g} s SLAM gave no pose, and there is no GPS."

    def _fly_steps(self, steps: Sequence[Step]) -> Task:
        """Flies routes and policies by turns, each from where the last one ended, until one fails or is overridden."""
        client, origin, start = self._client, self._client.position_yaw[:3], np.zeros(4)
        while steps and not self.failure:
            remaining_s, first = Route(steps, start).seconds, steps[0]
            if isinstance(first, Control):
                start, steps = (yield from self._control(first, start, origin, remaining_s)), steps[1:]
            else:
                planned = list(takewhile(lambda step: not isinstance(step, Control), steps))
                route, steps = Route(planned, start), steps[len(planned) :]
                client.setpoint_source = follower = TrajectoryFollower(client, route, origin)
                if self.flying:
                    follower.start()
                else:
                    yield from follower.lift_off()
                    self.flying = self.wants_frames = True
                yield from self._track_progress(_until_arrived(follower), remaining_s, _time_along(follower, route))
                start = route.at(route.seconds)
        if not self.failure:
            self.completed = 1.0

    def _control(
        self, step: Control, start: np.ndarray, origin: np.ndarray, remaining_s: float
    ) -> Generator[None, None, np.ndarray]:
        assert self._camera
        self._controller = controller = PolicyController(self._client, step, self._camera, self._fence, start, origin)
        try:
            yield from self._track_progress(controller.fly(), remaining_s, lambda: controller.seconds)
        finally:
            self._controller = None
        if controller.follower.fenced_s:
            self.problems.append(f"The fence held the policy back for {controller.follower.fenced_s:.1f} s.")
        if controller.failure:
            what, details = controller.failure
            self.completed = min(self.completed, _ALMOST)
            self.failure = (
                f"The policy {what}, {controller.seconds:.1f} s after it took over. The vehicle held, and landed.\n"
                f"{details}"
            ).strip()
        return controller.follower.position_yaw

    def _track_progress(self, task: Task, remaining_s: float, seconds: Callable[[], float]) -> Task:
        """Runs a part of the plan, of which `seconds` gives the time, unless the autopilot takes over."""
        before_s = self._flown_s
        for _ in task:
            if self._client.is_overridden():
                break
            self._flown_s = before_s + seconds()
            self.completed = min(self._flown_s / (before_s + remaining_s), _ALMOST)
            yield
        if self._client.is_overridden():
            self.failure, self._client.setpoint_source = self._why_taken_over(self._flown_s), None

    def _land(self) -> Task:
        client = self._client
        if client.setpoint_source:
            yield from client.land()
        else:  # the autopilot's failsafe has the vehicle
            longer_s = _FAILSAFE_S + abs(client.position_yaw[2]) / _FAILSAFE_SINK_M_S
            yield from client.until("land", lambda: client.on_ground() or not client.armed(), longer_s=longer_s)

    def _why_taken_over(self, seconds: float) -> str:
        client = self._client
        what = "The autopilot's failsafe took over" if client.in_failsafe() else "The autopilot left OFFBOARD"
        what = what if client.connected() else "The autopilot fell silent"
        blind = (
            ""
            if client.odometry_sent_at is None
            else f", {client.now - client.odometry_sent_at:.1f} s after SLAM's last pose"
        )
        said = f' It said: "{client.recent_warnings}".' if client.recent_warnings else ""
        return f"{what} {seconds:.1f} s into the plan{blind}.{said}"


def _until_arrived(follower: TrajectoryFollower) -> Task:
    while not follower.arrived:
        yield


def _time_along(follower: TrajectoryFollower, route: Route) -> Callable[[], float]:
    return lambda: min(follower.seconds, route.seconds)
