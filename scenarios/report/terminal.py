"""The table of criteria in the terminal."""

from __future__ import annotations

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from veilwing.scenarios.report.formatting import interval, number
from veilwing.scenarios.result import Result


def print_result(console: Console, result: Result, folder: Path) -> None:
    """Prints a run's table of criteria, its notes and problems, the overall verdict and the report's path."""
    table = Table("Criterion", "Expected", "Actual", "95% interval", "", box=box.SIMPLE_HEAD)
    for verdict in result.criteria:
        spread = interval(result.metrics[verdict.metric])
        table.add_row(verdict.metric, verdict.expected, number(verdict.actual), spread, _mark(verdict.passed))
    console.print(Text("\n".join([*result.protection, result.computing_time])), soft_wrap=True)
    console.print(table)
    lines = [f"{verdict.metric}: {verdict.note}" for verdict in result.criteria if verdict.note]
    lines += [
        f"{v.metric}: {result.caveats[v.metric]}" for v in result.criteria if v.metric in result.caveats and not v.note
    ]
    with_interval = [verdict for verdict in result.criteria if interval(result.metrics[verdict.metric])]
    if unsure := [verdict.metric for verdict in with_interval if verdict.passed and not verdict.established]:
        lines.append(f"Met on this run, and not established at 95%: {', '.join(unsure)}.")
    lines += result.first_failures
    lines += [*result.problems, f"Detector: {result.rig['detector']}", f"Recognisers: {result.rig['recognizers']}"]
    console.print(Text("\n".join(lines)), soft_wrap=True)
    console.print(
        _mark(result.passed),
        Text(f"{result.scenario}, seed {result.seed}. Report: {folder / 'report.html'}"),
        soft_wrap=True,
    )


def _mark(passed: bool) -> Text:
    return Text("PASS", "bold green") if passed else Text("FAIL", "bold red")
