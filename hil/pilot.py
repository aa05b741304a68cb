"""The pilot: flies a plan in OFFBOARD over MAVLink, on whatever clock it is ticked with."""

from __future__ import annotations

import numpy as np

from hil.controls import Controls, Setpoint, Task
from hil.flight import FlightPlan
from veilwing_core.pose import Pose
from veilwing_core.px4 import LAND_ON_LOSS, OFFBOARD_LOSS_ACTION, VISION_DELAY_MS, VISION_ONLY, Link, Mode

_LIFT_OFF_AT_S, _LIFTED_M = 0.7, 0.1
_FIRST_POSE_S = 5.0
_FAILSAFE_S = 60.0  # in which a failsafe must bring it down


class Pilot:
    def __init__(self, link: Link, plan: FlightPlan, vision_delay_us: int | None = None) -> None:
        """With `vision_delay_us`, the autopilot's only source of position is what `see` is given that much later."""
        self.wants_frames = False
        self.flying = False  # from lift-off until touchdown
        self.done = False
        self.failure: str | None = None  # why the plan was not flown to its end
        self.completed = 0.0  # the share of it that was
        self._controls, self._plan, self._vision_delay_us = Controls(link), plan, vision_delay_us
        self._waits_at_s, self._plan_starts_at = 0.0, np.inf
        self._seen_at: float | None = None
        self._script = self._fly()

    def tick(self, time_us: int) -> None:
        """Call at 25 Hz or more. Raises RigError, with the autopilot's own reason, if it will not fly."""
        self._controls.tick(time_us)
        next(self._script, None)

    def see(self, taken_us: int, body: Pose) -> None:
        """Passes on where SLAM believes the vehicle to be."""
        self._seen_at = self._controls.now
        self._controls.send_odometry(taken_us, body)

    def _fly(self) -> Task:
        controls = self._controls
        yield from self._get_ready()
        if not self.failure:
            controls.steering = self._setpoint
            yield from controls.enter_offboard()
            yield from controls.until("get ready", controls.ready)  # without GPS, only now
            yield from controls.arm()
            yield from self._follow_plan()
        self.flying = self.wants_frames = False
        yield from controls.until("disarm", lambda: not controls.armed())
        self.done = True

    def _get_ready(self) -> Task:
        controls = self._controls
        if self._vision_delay_us is None:
            yield from controls.until("get ready", controls.ready)
        # By default a lost stream ends in Position mode, which without sticks drifts as it sinks.
        yield from controls.set_parameters({OFFBOARD_LOSS_ACTION: LAND_ON_LOSS})
        if self._vision_delay_us is not None:
            yield from controls.set_parameters({**VISION_ONLY, VISION_DELAY_MS: self._vision_delay_us / 1000})
            self.wants_frames, give_up_at = True, controls.now + _FIRST_POSE_S
            while self._seen_at is None and controls.now < give_up_at:
                yield
            if self._seen_at is None:
                self.failure = f"It never armed: in {_FIRST_POSE_S:g} s SLAM gave no pose, and there is no GPS."

    def _follow_plan(self) -> Task:
        controls = self._controls
        # Spooling up takes seconds, so the plan waits early in its climb until the vehicle rises.
        self._waits_at_s, ground = _LIFT_OFF_AT_S, controls.place[2]
        yield from controls.until("lift off", lambda: controls.place[2] < ground - _LIFTED_M or self._taken_over())
        self._plan_starts_at = controls.now - _LIFT_OFF_AT_S
        self.flying = self.wants_frames = True
        while self.completed < 1 and not self._taken_over():
            self.completed = min(1, (controls.now - self._plan_starts_at) / self._plan.seconds)
            yield
        if self.completed == 1:
            yield from controls.land()
            return
        self.failure = self._why_taken_over()
        controls.steering = None  # or PX4 would go back to OFFBOARD by itself
        yield from controls.until("land", lambda: controls.on_ground() or not controls.armed(), longer_s=_FAILSAFE_S)

    def _taken_over(self) -> bool:
        controls = self._controls
        return controls.in_failsafe() or not (controls.armed() and controls.in_mode(Mode.OFFBOARD))

    def _why_taken_over(self) -> str:
        controls = self._controls
        what = "The autopilot's failsafe took over" if controls.in_failsafe() else "The autopilot left OFFBOARD"
        when = f"{controls.now - self._plan_starts_at:.1f} s into the plan"
        blind = "" if self._seen_at is None else f", {controls.now - self._seen_at:.1f} s after SLAM's last pose"
        return f"{what} {when}{blind}." + (f' It said: "{controls.complaint}".' if controls.complaint else "")

    def _setpoint(self) -> Setpoint:
        """Position and yaw, with their rates of change as feed-forward."""
        seconds, step = max(self._controls.now - self._plan_starts_at, self._waits_at_s), 0.05
        before, now, after = (self._plan.at(seconds + offset) for offset in (-step, 0, step))
        return Setpoint(now, (after - before) / (2 * step), (after - 2 * now + before) / step**2)
