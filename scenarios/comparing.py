"""Two runs of one scenario, side by side."""

from __future__ import annotations

from pathlib import Path

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from scenarios.report.figures import interval, number
from scenarios.result import FORMAT, Result
from scenarios.scoring.estimates import Estimate
from veilwing_core.errors import InputError


def load_result(run: Path) -> Result:
    """From a run's folder, or from its report.json."""
    report = run / "report.json" if run.is_dir() else run
    try:
        result = msgspec.json.decode(report.read_text("utf-8-sig", "replace"), type=Result)
    except OSError as error:
        raise InputError(f"{report} cannot be read: {error.strerror}.") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{report} is not the report of a run: {error}.") from error
    if result.format > FORMAT:
        raise InputError(f"{report} is from a later release of Veilwing.")
    return result


def newly_failed(baseline: Result, run: Result) -> list[str]:
    """The metrics of the criteria that `run` fails and `baseline` does not."""
    if baseline.scenario != run.scenario:
        raise InputError(f"These are runs of two scenarios: {baseline.scenario} and {run.scenario}.")
    before = {verdict.metric for verdict in baseline.criteria if not verdict.passed}
    return [verdict.metric for verdict in run.criteria if not verdict.passed and verdict.metric not in before]


def show_both(console: Console, baseline: Result, run: Result) -> None:
    both = baseline, run
    figures, rigs = (
        Table(name, "Baseline", "Run", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in ("Figure", "What differs")
    )
    figures.columns[0].no_wrap = True
    for name in {**baseline.metrics, **run.metrics}:
        figures.add_row(Text(name), *(_figure(result, name) for result in both))
    for stage in {**baseline.stage_ms, **run.stage_ms}:
        figures.add_row(Text(f"{stage} (ms)"), *(str(result.stage_ms.get(stage, "-")) for result in both))
    parts = [{"seed": str(result.seed), **result.rig, "problems": " ".join(result.problems)} for result in both]
    for part in {**parts[0], **parts[1]}:
        if parts[0].get(part) != parts[1].get(part):
            rigs.add_row(Text(part), *(Text(each.get(part) or "-") for each in parts))
    console.print(figures, *[rigs] * bool(rigs.rows))


def _figure(result: Result, name: str) -> Text:
    estimate = result.metrics.get(name, Estimate())
    failed = any(verdict.metric == name and not verdict.passed for verdict in result.criteria)
    spread = f" {interval(estimate).replace(' to ', '-')}" if interval(estimate) else ""
    return Text.assemble(number(estimate.value), (spread, "dim"), (" FAIL" * failed, "bold red"))
