"""A simulated flight: the pilot on a rig that runs in lockstep, with the scenario's faults."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from veilwing.core.clock import FramePacer
from veilwing.hil.config import Fence, OnboardConfig
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.flight.pilot import Pilot
from veilwing.hil.flight.plan import LOWEST_TAKEOFF_M, FlightPlan
from veilwing.hil.flight.vision_pose import VisionPose
from veilwing.scenarios.faults import DetectorOutage
from veilwing.scenarios.rigs.fault_injector import FaultInjector
from veilwing.scenarios.rigs.mode_log import ModeLog
from veilwing.scenarios.rigs.rig import FrameSample, Rig
from veilwing.scenarios.runner.executor import Executor, OutputFeed
from veilwing.scenarios.scenario import Scenario
from veilwing.scenarios.scoring.estimates import exact
from veilwing.scenarios.scoring.flight_log import FlightOutcome

_LANDING_S = 3.0  # for the progress bar
_ON_THE_GROUND_M = 0.02


def open_space_fence(scenario: Scenario) -> Fence:
    """The box around the world's open floor, up to its greatest height of flight."""
    (south, west), (north, east) = scenario.world.open_floor
    return Fence((south, north), (west, east), (LOWEST_TAKEOFF_M, max(scenario.world.ceiling_m, 2 * LOWEST_TAKEOFF_M)))


class SimulatedFlight:
    """Steps the rig, the pilot and the camera. `config` is the companion's, of which it takes delays and failsafes.

    Its fence holds a policy. Without a `config`, the world's open space does.
    """

    def __init__(self, scenario: Scenario, rig: Rig, seed: int, config: OnboardConfig | None = None) -> None:
        fence, config = config.fence if config else open_space_fence(scenario), config or OnboardConfig()
        self._scenario, self._rig, self._plan = scenario, rig, FlightPlan(scenario.flight)
        self._faults, self._camera_latency_us = FaultInjector(scenario.faults, rig, seed), config.camera.latency_us
        client, delay_us = MavlinkClient(self._faults), None if scenario.gps else config.autopilot.vision_delay_us
        self._pilot = Pilot(client, self._plan, delay_us, config.failsafe.offboard_loss_action, rig.camera, fence)
        self._vision_pose = VisionPose(client, rig.camera.eyes[0], delay_us)
        self._poses: OutputFeed | None = None
        self._observations: OutputFeed | None = None
        self._modes = ModeLog(client)

    def fly(self, executor: Executor, progress: Callable[[float], None]) -> FlightOutcome:
        """Flies the plan until the vehicle is disarmed or collides. `progress` gets the share that is done."""
        rig, pilot, landed_us = self._rig, self._pilot, None
        if self._vision_pose.delay_us is not None:
            self._poses = OutputFeed(executor, self._vision_pose.delay_us)
        self._observations = OutputFeed(executor)
        self._await_camera()
        started_us, started = rig.time_us, time.perf_counter()
        for sample in self.samples(executor.log.timed):
            submitted = executor.add(sample)
            if self._poses:
                self._poses.expect(submitted)
            if pilot.wants_observations:
                self._observations.expect(submitted)
            on_ground = sample.truth.body.position[2] > -_ON_THE_GROUND_M
            landed_us = (landed_us or sample.raw.time_us) if on_ground else None
            progress(pilot.completed * self._plan.seconds / (self._plan.seconds + _LANDING_S))
        executor.drain()
        self._poses = self._observations = None
        real_time_factor = (rig.time_us - started_us) / 1e6 / (time.perf_counter() - started)
        while not (pilot.done or rig.collisions.collision):
            self._step()
        metrics = {"flight_completed": exact(pilot.completed), "real_time_factor": exact(real_time_factor)}
        cut_us = self._faults.cut_us
        if pilot.failure and cut_us and landed_us and landed_us > cut_us:
            metrics["loss_to_landing_s"] = exact((landed_us - cut_us) / 1e6)
        problems = pilot.problems + executor.problems() + self._faults.unreached_faults()
        incidents = self._faults.incidents() + self._modes.incidents
        outcome = FlightOutcome(metrics, pilot.failure, executor.pipeline.slam.failure, problems, incidents=incidents)
        return outcome.ended_by(rig.collisions.collision, self._faults.lifted_us)

    def samples(self, timed: Callable[[str], AbstractContextManager[object]] = nullcontext) -> Iterator[FrameSample]:
        """Flies for as long as the pilot wants the camera, and yields each frame when it reaches the companion."""
        rig, pilot, pacer = self._rig, self._pilot, FramePacer(self._scenario.camera_hz)
        self._await_camera()
        in_transit = deque[FrameSample]()
        while pilot.wants_frames and not rig.collisions.collision:
            if pacer.take(rig.time_us) and (delay_us := self._faults.frame_delay_us()) is not None:
                outage, delay_us = self._faults.now(DetectorOutage), delay_us + self._camera_latency_us
                with timed("Render"):
                    raw, truth = rig.capture()
                bodies, imu = rig.person_annotations(), rig.take_imu()
                in_transit.append(
                    FrameSample(raw, truth, pilot.flying, outage=outage, delay_us=delay_us, bodies=bodies, imu=imu)
                )
            while any(map(self._has_arrived, in_transit)):
                sample = in_transit.popleft()
                yield replace(sample, overtaken=not self._has_arrived(sample))
            self._step()
        yield from in_transit

    def _has_arrived(self, sample: FrameSample) -> bool:
        return sample.raw.time_us + sample.delay_us <= self._rig.time_us

    def _await_camera(self) -> None:
        while not self._pilot.wants_frames:
            self._step()

    def _step(self) -> None:
        rig, vision_pose = self._rig, self._vision_pose
        if self._poses:
            for captured_us, output in self._poses.due(rig.time_us):
                vision_pose.add(captured_us, output.pose)
            vision_pose.send_due(rig.time_us)
        for _, output in self._observations.due(rig.time_us) if self._observations else ():
            self._pilot.observe(output, waits=True)
        self._faults.step()
        rig.step()
        self._pilot.tick(rig.time_us)
        self._modes.update(rig.time_us)
        if self._pilot.flying and self._faults.lifted_us is None:
            self._faults.lifted_us = rig.time_us
            rig.start_people()
