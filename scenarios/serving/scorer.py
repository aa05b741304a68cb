"""Scoring a served flight in a process of its own.

An outside program flies by the wall clock, so the simulation must not wait for rendering or for the pipeline. Nothing
that they compute steers the vehicle, so they may lag behind it.
"""

from __future__ import annotations

import multiprocessing
import os
import queue
import signal
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from veilwing.core.errors import InputError, RigError, VeilwingError
from veilwing.core.threads import single_threaded_libraries
from veilwing.scenarios.cast import Cast
from veilwing.scenarios.criteria import FailsafeLanding, FlightError
from veilwing.scenarios.own_metric import with_own_metrics
from veilwing.scenarios.portraits import own_portraits
from veilwing.scenarios.report.folder import report_folder
from veilwing.scenarios.result import Result
from veilwing.scenarios.rigs.rig import FrameSample
from veilwing.scenarios.rigs.twin_camera import TwinCamera
from veilwing.scenarios.runner.evaluator import RunEvaluator
from veilwing.scenarios.runner.options import RunOptions
from veilwing.scenarios.runner.run import open_recorder
from veilwing.scenarios.runner.run_spec import RunSpec
from veilwing.scenarios.scenario import Scenario
from veilwing.scenarios.scoring.estimates import exact
from veilwing.scenarios.scoring.flight_log import FlightOutcome
from veilwing.scenarios.serving.snapshots import FlightEnd, Snapshot

_NICENESS = 10


class Scorer:
    """The server's handle on that process."""

    def __init__(self, load: Callable[[], Scenario], out: Path, options: RunOptions) -> None:
        """Returns once the anonymizer and SLAM have started, and raises what they raise.

        The process calls `load`, since a scenario may hold functions that cannot be pickled.
        """
        context = multiprocessing.get_context("spawn")  # OpenCV's threads do not survive a fork
        self._snapshots, (self._answers, child_end) = context.Queue(), context.Pipe(duplex=False)
        self.send: Callable[[Snapshot | FlightEnd], None] = self._snapshots.put
        self._process = context.Process(target=_score, args=(load, out, options, self._snapshots, child_end))
        self._process.start()
        child_end.close()
        try:
            self._answer()
        except BaseException:
            self.close()
            raise

    @property
    def is_done(self) -> bool:
        """Whether `result` would not block."""
        return bool(self._answers.poll())

    def result(self) -> Result:
        """Waits for the report."""
        result = self._answer()
        assert result
        self._process.join()
        return result

    def close(self) -> None:
        """Stops the process, which leaves an earlier report as it was."""
        self._snapshots.cancel_join_thread()
        self._process.terminate()
        self._process.join()

    def _answer(self) -> Result | None:
        try:
            answer: Result | VeilwingError | None = self._answers.recv()
        except EOFError:
            raise RigError("The process that scores the flight has died.") from None
        if isinstance(answer, VeilwingError):
            raise answer
        return answer


def _score(
    load: Callable[[], Scenario], out: Path, options: RunOptions, snapshots: multiprocessing.Queue, answers: Connection
) -> None:
    os.setsid()  # so that Ctrl-C ends only the flight, and not its scoring or SLAM
    os.nice(_NICENESS)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with single_threaded_libraries():
            answers.send(_scored(load(), out, options, lambda: _next(snapshots), lambda: answers.send(None)))
    except VeilwingError as error:
        answers.send(error)


def _next(snapshots: multiprocessing.Queue) -> Snapshot | FlightEnd:
    server = multiprocessing.parent_process()
    while server and server.is_alive():
        with suppress(queue.Empty):
            return snapshots.get(timeout=1)
    sys.exit()


def _scored(
    scenario: Scenario,
    out: Path,
    options: RunOptions,
    receive: Callable[[], Snapshot | FlightEnd],
    ready: Callable[[], None],
) -> Result:
    expect = [each for each in scenario.expect if not isinstance(each, (FlightError, FailsafeLanding))]
    if not expect:
        raise InputError(f"The criteria of {scenario.name} are all about its own flight plan, which is not flown.")
    scenario, evaluator = replace(scenario, expect=expect, faults=()), RunEvaluator(options, scenario.computer)
    cast_rng, _, camera_rng = np.random.default_rng(options.seed).spawn(3)  # as in the server, for the same people
    cast = Cast(scenario, cast_rng, own_portraits(scenario, evaluator.models))
    with report_folder(out, "scenario") as folder, closing(TwinCamera(scenario, cast, camera_rng)) as camera:
        rig = {"sim": "twin, flown by an outside program", "renderer": camera.device, "autopilot": options.autopilot}
        spec = RunSpec.served(scenario, options.seed, camera.camera, len(cast.portraits), rig)
        with open_recorder(options, spec, folder) as recorder:
            with (
                evaluator.open_log(spec, folder) as log,
                evaluator.open_executor(spec, camera.rectifier, log, folder, recorder) as executor,
            ):
                ready()
                while isinstance(message := receive(), Snapshot):
                    cast.state = message.people
                    with log.timed("Render"):
                        raw, truth = camera.capture(message.time_us, message.body, message.velocity, message.rates)
                    executor.add(FrameSample(raw, truth, True, bodies=camera.person_annotations(), imu=message.imu))
                executor.drain()
                if not log.frames.times_us:
                    raise InputError("The vehicle never took off, so there is nothing to score.")
                problems = executor.problems() + ([message.problem] if message.problem else [])
                speed = {"real_time_factor": exact(message.real_time_factor)}
                outcome = FlightOutcome(speed, None, executor.pipeline.slam.failure, problems)
            spec = replace(spec, rig=spec.rig | {"vehicle": message.vehicle})
            outcome = with_own_metrics(outcome.ended_by(message.collision, message.lifted_us), expect, log.frames.truth)
            return evaluator.judge(spec, outcome, log, cast.gallery(), folder, lambda _: None, recorder)
