"""`veilwing serve`: the AirSim server, with the scorer and the ROS 2 topics that the options ask for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from veilwing.anonymizer.factory import load_anonymizer
from veilwing.core.imu import ImuBuffer
from veilwing.core.stopping import stoppable
from veilwing.core.threads import single_threaded_libraries
from veilwing.scenarios.airsim_server.server import Server
from veilwing.scenarios.airsim_server.twin import Twin
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.portraits import own_portraits
from veilwing.scenarios.result import Result
from veilwing.scenarios.runner.options import RunOptions
from veilwing.scenarios.scenario import Scenario
from veilwing.scenarios.serving.ros_topics import RosTopics
from veilwing.scenarios.serving.scorer import Scorer
from veilwing.scenarios.serving.snapshots import FlightWatcher


@dataclass(frozen=True)
class ServeOptions:
    """The options of `veilwing serve` that `veilwing run` does not have."""

    settings: Sequence[str]  # as for --set
    port: int
    px4_port: int  # where it waits, with `--autopilot px4`
    anonymizes: bool  # whether clients get anonymized pictures
    score: Path | None  # the report's folder
    ros2: bool


def _loaded(script: str, settings: Sequence[str]) -> Scenario:
    scenario = load_scenario(script).with_settings(settings)
    return replace(scenario, gps=scenario.gps or True)  # no pose of SLAM's reaches an outside program's autopilot


def serve(script: str, serving: ServeOptions, options: RunOptions, say: Callable[[str], None]) -> Result | None:
    """Serves until Ctrl-C or, with `score`, until the flight has ended and is scored. `say` gets lines for the user."""
    scenario = (load := partial(_loaded, script, serving.settings))()
    with ExitStack() as stack:
        scorer = stack.enter_context(closing(Scorer(load, serving.score, options))) if serving.score else None
        stack.enter_context(single_threaded_libraries())
        anonymizer = load_anonymizer(options.anonymizer_config) if serving.anonymizes else None
        has_px4, portraits = options.autopilot == "px4", own_portraits(scenario, options.models)
        twin = stack.enter_context(closing(Twin(scenario, options.seed, portraits, has_px4, anonymizer)))
        server = stack.enter_context(closing(Server(twin, serving.port, serving.px4_port if has_px4 else None)))
        topics = stack.enter_context(closing(RosTopics(twin, options.seed, anonymizer))) if serving.ros2 else None
        watcher, unsent = FlightWatcher(twin, scorer.send) if scorer else None, ImuBuffer()

        def after_step() -> None:
            if not (topics or watcher):
                return
            imu = twin.take_imu()
            if topics:
                topics.update(imu)
            if watcher and not watcher.has_ended:
                unsent.extend(imu)
                watcher.update(unsent.take)
                if watcher.has_ended:
                    say("The flight has ended. Scoring it.")

        say(f"Serving {scenario.name} as AirSim at 127.0.0.1:{server.port}")
        with suppress(KeyboardInterrupt), stoppable():
            server.run(after_step, until=lambda: bool(scorer and scorer.is_done))
        if not (scorer and watcher):
            return None
        if not (watcher.has_ended or scorer.is_done):
            say("Scoring the flight so far. Press Ctrl-C again to give that up.")
        watcher.end("The server was stopped")
        return scorer.result()
