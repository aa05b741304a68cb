"""Making the runs of a sweep that are not yet made, and its report."""

from __future__ import annotations

import faulthandler
import hashlib
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.progress import Progress

from veilwing.anonymizer.footage.pictures import pictures_under
from veilwing.anonymizer.models.runtime import sha256
from veilwing.core.errors import InputError, RigError, VeilwingError
from veilwing.core.jobs import Engine, as_veilwing_error
from veilwing.core.progress import stage_reporter
from veilwing.hil.config import load_config
from veilwing.scenarios.evidence.pooling import pooled_criteria
from veilwing.scenarios.evidence.summary import summary
from veilwing.scenarios.experiments.regression.baselines import load_result
from veilwing.scenarios.experiments.sweep.grid import Point, grid
from veilwing.scenarios.experiments.sweep.result import FORMAT, Sweep, SweptRun, shared_rig
from veilwing.scenarios.loading import load_scenario, script_of
from veilwing.scenarios.report.folder import FAILED, STAMP, logs_under, report_folder
from veilwing.scenarios.report.pages.sweep import write_sweep
from veilwing.scenarios.result import Result
from veilwing.scenarios.runner.evaluator import RunEvaluator
from veilwing.scenarios.runner.onboard_setup import require_no_camera_settings
from veilwing.scenarios.runner.options import RunOptions
from veilwing.scenarios.runner.run import run
from veilwing.scenarios.scenario import Scenario

_CORES_A_RUN = 2


@dataclass(frozen=True)
class _Job:
    scenario: str
    point: Point
    options: RunOptions = field(compare=False)
    stamp: str  # of all that decides the run


@dataclass(frozen=True)
class _Failure:
    error: VeilwingError
    logs: dict[str, bytes]


def sweep(
    scenario: Path | str,
    out: Path | str,
    seeds: int,
    settings: Sequence[str] = (),
    options: RunOptions | None = None,
    engine: Engine | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """`settings` are `KEY=A,B,C` words, and the seeds count up from that of `options`."""
    out, options, engine = Path(out), options or RunOptions(), engine or Engine()
    settings = [settings] if isinstance(settings, str) else settings
    if options.sim != "twin" or options.device or options.px4_instance is not None:
        if engine.ray or (engine.processes or 1) > 1:
            raise InputError("An AirSim, a board or a running PX4 takes one run at a time. Leave out --jobs and --ray.")
        engine = Engine(1)
    if options.config:
        require_no_camera_settings(settings, load_config(Path(options.config)))
    jobs = _jobs(scenario, grid(settings, range(options.seed, options.seed + seeds)), options)
    with report_folder(out, "sweep") as folder, TemporaryDirectory(prefix="veilwing-") as scratch:
        outcomes: dict[_Job, Result | Exception] = {job: old for job in jobs if (old := _made_earlier(job, out))}
        waiting, advance = [job for job in jobs if job not in outcomes], stage_reporter(progress)("Sweeping")
        advance(len(outcomes) / len(jobs))
        fly = partial(_fly, None if engine.ray else Path(scratch))
        for job, flown in engine.map(fly, waiting, _CORES_A_RUN) if waiting else ():
            if isinstance(flown, VeilwingError):  # its process has died
                flown = _Failure(flown, _read_logs(Path(scratch, job.point.name)))
            for earlier in (out / job.point.name).glob(f"{FAILED}*"):
                earlier.unlink()
            outcomes[job] = _lost(flown, job, out) if isinstance(flown, _Failure) else _kept(flown, job, out)
            advance(len(outcomes) / len(jobs))
        runs = [SweptRun.of(job.point.name, dict(job.point.values), job.point.seed, outcomes[job]) for job in jobs]
        made = {job.point.name: outcome for job in jobs if isinstance(outcome := outcomes[job], Result)}
        result = Sweep(FORMAT, load_scenario(scenario).name, shared_rig(list(made.values())), runs)
        groups = {each.label: [made[run.folder] for run in each.runs if run.folder in made] for each in result.groups}
        result = replace(result, pooled={label: pooled_criteria(each) for label, each in groups.items() if each})
        write_sweep(folder, result, {label: summary(each) for label, each in groups.items() if each})
    return result


def _jobs(scenario: Path | str, points: Sequence[Point], shared: RunOptions) -> list[_Job]:
    """Every point is set up once here, so that a mistake stops the sweep before it starts."""
    loaded, script = load_scenario(scenario), script_of(scenario)
    described: dict[str, dict[str, str]] = {}  # by the options
    jobs = []
    for point in points:
        settled = loaded.with_settings(point.settings)
        options = point.options(shared)
        if (key := repr(replace(options, seed=0))) not in described:
            evaluator = RunEvaluator(options, load_scenario(scenario).computer)
            described[key] = evaluator.description({}) | {"onboard": repr(evaluator.config)}
        causes = script.read_bytes(), _all_of(settled), options, described[key]
        jobs.append(_Job(str(scenario), point, options, hashlib.sha256(ascii(causes).encode()).hexdigest()))
    return jobs


def _all_of(scenario: Scenario) -> list[object]:
    """Parts of it may come from other files than its script."""
    world, portraits = scenario.world, pictures_under(Path(scenario.portraits)) if scenario.portraits else []
    parts = [part for part in vars(scenario).values() if part is not world]
    parts += [world.source.digest] if world.source else []
    return [*parts, world.name, world.lighting, world.props, *((path.name, sha256(path)) for path in portraits)]


def _fly(sweeps_scratch: Path | None, job: _Job) -> dict[str, bytes] | _Failure:
    """Files come back by name, since a cluster may share no disk. In `sweeps_scratch` they outlast this process."""
    if within := sweeps_scratch and sweeps_scratch / job.point.name:
        within.mkdir()
    with TemporaryDirectory(prefix="veilwing-", dir=within) as scratch, Path(scratch, "python.log").open("w") as log:
        report = Path(scratch, "report")
        faulthandler.enable(log)
        try:
            run(load_scenario(job.scenario).with_settings(job.point.settings), report, job.options)
        except Exception as error:
            print(traceback.format_exc(), file=log, flush=True)
            return _Failure(as_veilwing_error(error), _read_logs(Path(scratch)))
        finally:
            faulthandler.disable()
        return {path.name: path.read_bytes() for path in report.iterdir() if path.is_file()}


def _read_logs(folder: Path) -> dict[str, bytes]:
    return {name: log.read_bytes() for name, log in logs_under(folder).items() if log.stat().st_size}


def _lost(failure: _Failure, job: _Job, out: Path) -> VeilwingError:
    if not failure.logs:
        return failure.error
    folder = out / job.point.name
    folder.mkdir(exist_ok=True)
    for name, content in failure.logs.items():
        (folder / name).write_bytes(content)
    return RigError(f"{str(failure.error).rstrip('.')}. Its logs are {folder / FAILED}*")


def _made_earlier(job: _Job, out: Path) -> Result | None:
    with suppress(OSError, InputError):
        if (out / job.point.name / STAMP).read_text() == job.stamp:
            return load_result(out / job.point.name)
    return None


def _kept(files: dict[str, bytes], job: _Job, out: Path) -> Result | InputError:
    """The stamp goes last, so a run that has one is whole."""
    folder = out / job.point.name
    try:
        with report_folder(folder, "scenario") as scratch:
            for name, content in files.items():
                (scratch / name).write_bytes(content)
    except InputError as error:
        return error
    (folder / STAMP).write_text(job.stamp)
    return load_result(folder)
