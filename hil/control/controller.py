"""Flying one `Control` step: observations to the policy, and its commands to the autopilot."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from veilwing.core.camera import StereoCamera
from veilwing.core.pose import Pose
from veilwing.hil.config import Fence
from veilwing.hil.control.command_follower import CommandFollower
from veilwing.hil.control.commands import Velocity
from veilwing.hil.control.observation import ObservationBuilder, autopilot_state
from veilwing.hil.control.policy_thread import PolicyThread
from veilwing.hil.flight.mavlink_client import MavlinkClient, Task
from veilwing.hil.flight.plan import Control
from veilwing.hil.perception.pipeline import OnboardOutput

COMMAND_LIFE_S = 1.0  # without a newer command, as when frames are lost, the vehicle then holds
_HOLD_S = 1.0  # after a failure, before the landing


class PolicyController:
    """Steers by a policy for the step's duration, and then brings the vehicle to a hold."""

    def __init__(
        self,
        client: MavlinkClient,
        step: Control,
        camera: StereoCamera,
        fence: Fence,
        start: np.ndarray,
        origin: np.ndarray,
    ) -> None:
        """`start`, `origin` and `fence` are as for `CommandFollower`."""
        self.follower = CommandFollower(client, start, origin, fence)
        self.seconds = 0.0  # flown so far
        self.failure: tuple[str, str] | None = None  # what the policy did, and its traceback
        self._client, self._step, self._origin = client, step, origin
        self._build, self._thread = ObservationBuilder(camera), PolicyThread(step.policy)
        self._slam_pose: Pose | None = None
        self._frame_us, self._is_steering = -1, True

    def observe(self, output: OnboardOutput, waits: bool) -> None:
        """Gives the policy a frame. With `waits` it blocks until the answer, for a rig whose clock can pause."""
        if output.slam_seconds:  # or else SLAM was too busy for this frame
            self._slam_pose = output.pose
        anonymized = output.anonymized
        if self._is_steering and anonymized and anonymized.frame.time_us > self._frame_us:
            self._frame_us, state = anonymized.frame.time_us, autopilot_state(self._client, self._origin)
            self._thread.submit(partial(self._build, anonymized, self._slam_pose, state))
            if waits:
                self._thread.wait()

    def fly(self) -> Task:
        """Runs the step. Closing the task also stops the policy."""
        client, follower = self._client, self.follower
        client.setpoint_source, started_at, expires_at = follower, client.now, math.inf
        try:
            while not (failure := self._thread.failure()) and self.seconds < self._step.seconds:
                if command := self._thread.commands.take():
                    follower.command, expires_at = command, client.now + COMMAND_LIFE_S
                elif client.now > expires_at:
                    follower.command = Velocity()
                yield
                self.seconds = min(client.now - started_at, self._step.seconds)
        finally:
            self._is_steering = False
            self._thread.close()
        if expires_at == math.inf:
            failure = failure or ("gave no command, because no frame reached it in time", "")
        self.failure, follower.command = failure, Velocity()
        while not follower.is_at_rest:
            yield
        held_at = client.now + _HOLD_S
        while failure and client.now < held_at:
            yield
