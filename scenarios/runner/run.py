"""One run, flown or replayed, from its options to its report."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path

from rich.progress import Progress

from veilwing.core.errors import InputError
from veilwing.core.progress import stage_reporter
from veilwing.core.threads import single_threaded_libraries
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.hil.transport.codec import packed_steps
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.own_metric import with_own_metrics
from veilwing.scenarios.portraits import own_portraits
from veilwing.scenarios.recording.layout import FILE_NAME
from veilwing.scenarios.recording.reader import Recording
from veilwing.scenarios.recording.recorder import Recorder
from veilwing.scenarios.report.folder import report_folder
from veilwing.scenarios.result import Result
from veilwing.scenarios.rigs.factory import open_rig
from veilwing.scenarios.rigs.hitl.companion import Companion
from veilwing.scenarios.rigs.hitl.session import HilFlight
from veilwing.scenarios.runner.evaluator import RunEvaluator
from veilwing.scenarios.runner.onboard_setup import with_companions_camera
from veilwing.scenarios.runner.options import RunOptions
from veilwing.scenarios.runner.run_spec import RunSpec
from veilwing.scenarios.runner.simulated_flight import SimulatedFlight
from veilwing.scenarios.scenario import Scenario
from veilwing.scenarios.scoring.estimates import exact
from veilwing.scenarios.scoring.flight_log import FlightOutcome


def run(
    scenario: Scenario | Path | str,
    out: Path | str,
    options: RunOptions | None = None,
    progress: Progress | None = None,
) -> Result:
    """Flies `scenario` and writes its report into `out`. A failed criterion is a result, not an error."""
    scenario, options, stage = load_scenario(scenario), options or RunOptions(), stage_reporter(progress)
    with single_threaded_libraries():
        evaluator = RunEvaluator(options, scenario.computer)
        config = evaluator.config
        scenario = with_companions_camera(scenario, config)
        portraits = own_portraits(scenario, evaluator.models)
        with report_folder(Path(out), "scenario") as folder, ExitStack() as until_judged:
            with ExitStack() as stack:
                address, name = options.onboard, evaluator.anonymizer.name
                if address:
                    packed_steps(
                        scenario.flight
                    )  # a policy that it cannot be told of is refused before anything starts
                companion = Companion(address, options.token_file, name) if address else None
                rig = stack.enter_context(
                    open_rig(scenario, options.seed, portraits, options, folder, companion, config.autopilot)
                )
                spec = RunSpec.of(scenario, options.seed, rig, options.station_flies)
                log = stack.enter_context(evaluator.open_log(spec, folder))
                recorder = until_judged.enter_context(open_recorder(options, spec, folder))
                if companion:
                    session = HilFlight(scenario, rig, companion, log)
                    outcome = session.fly(options.seed, options.station_flies, folder, stage)
                else:
                    flight = SimulatedFlight(scenario, rig, options.seed, config if options.config else None)
                    with evaluator.open_executor(spec, rig.rectifier, log, folder, recorder) as executor:
                        outcome = flight.fly(executor, stage("Flying"))
                is_needed = log.privacy.probes or log.bodies.probes or recorder
                gallery = rig.gallery() if is_needed else Gallery()  # it can take seconds to render
            outcome = with_own_metrics(outcome, scenario.expect, log.frames.truth)
            return evaluator.judge(spec, outcome, log, gallery, folder, stage("Attacking"), recorder)


def open_recorder(options: RunOptions, spec: RunSpec, folder: Path) -> AbstractContextManager[Recorder | None]:
    """The recorder of a run with `record`, and otherwise None."""
    return closing(Recorder(folder / FILE_NAME, spec)) if options.record else nullcontext()


def replay(
    recorded: Path | str, out: Path | str, options: RunOptions | None = None, progress: Progress | None = None
) -> Result:
    """Scores the frames of a recorded run with the anonymizer and SLAM of `options`. Seed and rig are as recorded."""
    stage, recording = stage_reporter(progress), Recording(Path(recorded))
    with single_threaded_libraries():
        if recording.path.parent.resolve() == Path(out).resolve():
            raise InputError(f"The replay would replace the recorded run in {out}. Choose another folder.")
        evaluator, flight = RunEvaluator(options or RunOptions()), recording.flight
        how = "the frames and the flight are those of a recorded run"
        spec = replace(flight.spec, rig=flight.spec.rig | {"replay": how})
        with report_folder(Path(out), "scenario") as folder:
            with (
                evaluator.open_log(spec, folder) as log,
                evaluator.open_executor(spec, Rectifier(spec.calibration), log, folder) as executor,
            ):
                started = time.perf_counter()
                for sample in recording.samples(stage("Replaying")):
                    executor.add(sample)
                executor.drain()
                speed = exact(flight.frames / spec.camera_hz / (time.perf_counter() - started))
                metrics = flight.metrics | {"real_time_factor": speed}
                failures = flight.failure, executor.pipeline.slam.failure
                outcome = FlightOutcome(metrics, *failures, executor.problems(), incidents=flight.incidents)
            return evaluator.judge(spec, outcome, log, flight.gallery, folder, stage("Attacking"))
