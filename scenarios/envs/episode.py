"""One episode's flight: the twin, the onboard pipeline and the autopilot, stepped from frame to frame."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from veilwing.anonymizer.factory import LoadedAnonymizer
from veilwing.core.clock import FramePacer
from veilwing.core.errors import InputError, RigError
from veilwing.core.px4 import LAND_ON_LOSS, vision_parameters
from veilwing.hil.config import AutopilotConfig, SlamConfig
from veilwing.hil.control.command_follower import CommandFollower
from veilwing.hil.control.commands import Velocity
from veilwing.hil.flight.mavlink_client import MavlinkClient, Task
from veilwing.hil.flight.pilot import set_flight_parameters
from veilwing.hil.flight.plan import Route
from veilwing.hil.flight.takeoff import arm_on_the_ground
from veilwing.hil.flight.trajectory_follower import TrajectoryFollower
from veilwing.hil.flight.vision_pose import VisionPose
from veilwing.hil.perception.computer import SimulatedClock
from veilwing.hil.perception.drivers import SimulatedDriver
from veilwing.hil.perception.pipeline import OnboardOutput, OnboardPipeline, Stamp
from veilwing.hil.perception.slam_supervisor import SlamLaunch, SlamSupervisor
from veilwing.scenarios.faults import DetectorOutage
from veilwing.scenarios.rigs.autopilots import built_in
from veilwing.scenarios.rigs.detector_outage import OutageInjector
from veilwing.scenarios.rigs.fault_injector import FaultInjector
from veilwing.scenarios.rigs.rig import FrameSample
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.people.portrait import Portrait
from veilwing.slam_eval.backends.settings import SlamCamera
from veilwing.slam_eval.backends.systems import SlamSystem

_HOVER_M_S = 0.05


class Episode:
    """Takes off when it is made. The people set off, and faults count, from the hover that follows."""

    def __init__(
        self,
        scenario: Scenario,
        seeds: Sequence[int],
        portraits: Sequence[Portrait] | None,
        anonymizer: LoadedAnonymizer,
        slam: SlamSystem | None,
    ) -> None:
        """`seeds` are the world's and the new faces'."""
        delay_us = None if scenario.gps else AutopilotConfig().vision_delay_us
        autopilot = built_in(vision_parameters(delay_us) if delay_us else {}, scenario.airframe)
        with ExitStack() as stack:
            self.rig = rig = stack.enter_context(closing(TwinRig(scenario, seeds[0], portraits, autopilot)))
            self._faults, self._outages = FaultInjector(scenario.faults, rig, seeds[0]), OutageInjector(anonymizer)
            self.client, self._pacer = MavlinkClient(self._faults), FramePacer(scenario.camera_hz)
            self._vision_pose = VisionPose(self.client, rig.camera.eyes[0], delay_us)
            clock, log = SimulatedClock(), Path(stack.enter_context(TemporaryDirectory()), "slam.log")
            supervisor = SlamSupervisor(SlamLaunch(slam, log, SlamConfig().map_mb) if slam else None, clock)
            self._pipeline = OnboardPipeline(self._outages, clock, stack.enter_context(closing(supervisor)))
            self._pipeline.begin(SlamCamera.of(rig.camera, scenario.camera_hz), seeds[1], rectifier=rig.rectifier)
            if supervisor.start_error:
                raise RigError(supervisor.start_error)
            self._pipeline.on_output, self._driver = self._keep, SimulatedDriver(self._pipeline, clock)
            self._in_transit, self._output = deque[FrameSample](), OnboardOutput()
            self._finished: tuple[FrameSample, OnboardOutput] | None = None
            for _ in self._take_off(scenario):
                self._tick(films=not scenario.gps)
            self.close = stack.pop_all().close

    def fly(self, command: Velocity) -> tuple[FrameSample, OnboardOutput] | None:
        """Flies until the camera's next frame is due. Returns the newest frame that was anonymized meanwhile."""
        self._follower.command, self._finished = command, None
        while not self._tick(films=True):
            pass
        if self._faults.lifted_us is None:  # so that no fault can take the first frame
            self._faults.lifted_us = self.rig.time_us
        return self._finished

    def _take_off(self, scenario: Scenario) -> Task:
        client, delay_us = self.client, self._vision_pose.delay_us
        if delay_us is None:
            yield from client.until("get ready", client.ready)
        yield from set_flight_parameters(client, LAND_ON_LOSS, delay_us)
        yield from arm_on_the_ground(client)
        climb, self.origin = Route(scenario.flight[:1], np.zeros(4)), client.position_yaw[:3]
        client.setpoint_source = follower = TrajectoryFollower(client, climb, self.origin)
        yield from follower.lift_off()
        yield from client.until("climb", lambda: follower.arrived, longer_s=climb.seconds)
        yield from client.until("hover", lambda: bool(np.linalg.norm(client.velocity) < _HOVER_M_S))
        client.setpoint_source = self._follower = CommandFollower(client, climb.at(climb.seconds), self.origin, None)
        self.rig.start_people()

    def _tick(self, films: bool) -> bool:
        """Advances by one step of the physics, and returns whether a frame was due."""
        rig, faults = self.rig, self._faults
        self._vision_pose.send_due(rig.time_us)
        faults.step()
        rig.step()
        self.client.poll(rig.time_us)
        if (is_due := films and self._pacer.take(rig.time_us)) and (delay_us := faults.frame_delay_us()) is not None:
            raw, truth = rig.capture()
            outage, imu = faults.now(DetectorOutage), rig.take_imu()
            self._in_transit.append(FrameSample(raw, truth, True, outage=outage, delay_us=delay_us, imu=imu))
        while self._in_transit and self._in_transit[0].raw.time_us + self._in_transit[0].delay_us <= rig.time_us:
            self._process(self._in_transit.popleft())
        return is_due

    def _process(self, sample: FrameSample) -> None:
        self._outages.outages = {sample.raw.time_us: sample.outage} if sample.outage else {}
        self._pipeline.slam.add_imu(sample.imu)
        self._driver.submit(sample.raw, self.rig.time_us)
        if self._output.anonymized:
            self._vision_pose.add(sample.raw.time_us, self._output.pose)
            self._finished = sample, self._output
        elif not sample.outage:
            raise InputError(f"The anonymizer raised {' and '.join(self._pipeline.drops)} on a frame.")

    def _keep(self, _: Stamp, output: OnboardOutput) -> None:
        self._output = output
