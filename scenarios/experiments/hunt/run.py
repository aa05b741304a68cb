"""The search, by Optuna's tree-structured Parzen estimator."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from rich.progress import Progress

from veilwing.core.errors import require_within
from veilwing.core.progress import stage_reporter
from veilwing.core.threads import single_threaded_libraries
from veilwing.scenarios.cast import Cast
from veilwing.scenarios.experiments.hunt import staging
from veilwing.scenarios.experiments.hunt.result import FORMAT, Hunt, Trial, envelope
from veilwing.scenarios.experiments.hunt.trials import Pictures, Trials
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.portraits import own_portraits
from veilwing.scenarios.report.folder import report_folder
from veilwing.scenarios.report.pages.hunt import write_hunt
from veilwing.scenarios.runner.evaluator import RunEvaluator
from veilwing.scenarios.runner.options import RunOptions
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.portrait import Portrait
from veilwing.sim.people.skeleton import Stance

if TYPE_CHECKING:
    from optuna import Study

_CASES = 5
_AT_RANDOM = 0.4  # the share of trials that are spread evenly first, so that the envelope is not only near leaks
_PLAIN_VIEW = {"distance": 1.0, "yaw": 0, "pitch": 0, "light": 1.0, "speed": 0, "occlusion": 0}  # the first trial
_IN_RATIOS = ("distance", "light")


def hunt(
    scenario: Scenario | Path | str,
    out: Path | str,
    trials: int = 100,
    options: RunOptions | None = None,
    progress: Progress | None = None,
) -> Hunt:
    """In the scenario's world and through its camera, with one person at a time. The seed steers the search."""
    require_within("The number of trials", trials, 1, 10_000)
    scenario, options, advance = load_scenario(scenario), options or RunOptions(), stage_reporter(progress)("Hunting")
    with single_threaded_libraries():
        evaluator, rng = RunEvaluator(options), np.random.default_rng(options.seed)
        own = own_portraits(scenario, evaluator.models)
        cast = Cast(replace(scenario, cast=[]), rng, own)
        with report_folder(Path(out), "hunt") as folder, TemporaryDirectory() as scratch:
            runner, study = Trials(evaluator, own, cast.gallery().faces), _study(options.seed, trials)
            ranges = staging.ranges_for(scenario, runner.whole_people)
            flown: list[tuple[Trial, str, Pictures | None]] = []
            for number in range(trials):
                asked, portrait = study.ask(), (own or cast.portraits)[rng.integers(len(own or cast.portraits))]
                wish = {name: asked.suggest_float(name, *ends, log=name in _IN_RATIOS) for name, ends in ranges.items()}
                looks = {name: str(asked.suggest_categorical(name, each)) for name, each in staging.CHOICES.items()}
                eyes = _eye_height(portrait, looks["posture"] == "seated")
                wanted = staging.Conditions(**wish, who=portrait.name, wears=looks["wears"], posture=looks["posture"])
                conditions = staging.nearest_feasible(wanted, scenario, eyes)
                (script := Path(scratch, "trial.py")).write_text(staging.script(conditions, scenario, eyes), "utf-8")
                outcome, pictures = runner.fly(script)
                study.tell(asked, outcome.danger)
                text = staging.script(
                    conditions, scenario, eyes, outcome.named and not outcome.exposed, runner.whole_people
                )
                trial = Trial(conditions, outcome, outcome.verdict)
                flown.append((trial, text, pictures if trial.leaked else None))
                advance((number + 1) / trials)
            done, cases = _with_cases(flown, folder)
            rig = {"world": scenario.world.name, "camera": scenario.camera, **evaluator.description({})}
            del rig["slam"]
            result = Hunt(FORMAT, scenario.name, options.seed, rig, ranges, envelope(done, list(ranges)), done)
            write_hunt(folder, result, cases)
    return result


def _eye_height(portrait: Portrait, seated: bool) -> float:
    return -float(Figure(Body.load(), portrait).posed(Stance(seated=seated)).five_points[0, 2])


def _study(seed: int, trials: int) -> Study:
    import optuna  # slow, and the public API imports this file

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=round(_AT_RANDOM * trials))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(_PLAIN_VIEW | {name: choices[0] for name, choices in staging.CHOICES.items()})
    return study


def _with_cases(
    flown: list[tuple[Trial, str, Pictures | None]], folder: Path
) -> tuple[list[Trial], list[tuple[Trial, Pictures]]]:
    """Writes the scripts of the worst leaks."""
    trials, cases = [trial for trial, _, _ in flown], list[tuple[Trial, Pictures]]()
    for index in sorted(range(len(flown)), key=lambda index: -trials[index].outcome.danger):
        _, text, pictures = flown[index]
        if pictures and len(cases) < _CASES:
            trials[index] = replace(trials[index], script=(name := f"case-{len(cases) + 1}.py"))
            (folder / name).write_text(text, "utf-8")
            cases.append((trials[index], pictures))
    return trials, cases
