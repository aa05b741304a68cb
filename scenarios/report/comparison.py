"""Two runs of one scenario side by side, in the terminal and as Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from veilwing.scenarios.experiments.regression.comparability import detector_difference
from veilwing.scenarios.experiments.regression.detection import Regression
from veilwing.scenarios.report.formatting import TITLES, interval, number
from veilwing.scenarios.result import Result
from veilwing.scenarios.scoring.estimates import Estimate


def print_comparison(console: Console, baseline: Result, run: Result) -> None:
    """Prints both runs' metrics and stage timings side by side, then any differences between their rigs."""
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
    for row in _differences(baseline, run):
        rigs.add_row(*map(Text, row))
    tables = [figures, rigs] if rigs.rows else [figures]
    console.print(*tables)


def comparison_summary(baseline: Result, run: Result, found: Sequence[Regression]) -> str:
    """Returns the verdict of a comparison as text, with one line for each reason."""
    lines = []
    for why in dict.fromkeys(each.why for each in found if not each.comparable):
        metrics = " and ".join(each.metric for each in found if each.why == why)
        lines.append(f"Not comparable in {metrics}: {why}.")
    if lines:
        lines.append("Run with the baseline's --models and --recognizer, or record the baseline again.")
    lines += [f"Regression in {each.metric}: {each.why}." for each in found if each.comparable]
    if detectors := detector_difference(baseline, run):
        return "\n".join([f"Not like for like: {detectors}.", *(lines or ["No figure is worse."])])
    return "\n".join(lines or ["No regression."])


def _headline(baseline: Result, run: Result, found: Sequence[Regression]) -> str:
    if found:
        return "regression" if any(each.comparable for each in found) else "not comparable"
    return "another detector, and no figure is worse" if detector_difference(baseline, run) else "no regression"


def markdown(baseline: Result, run: Result, found: Sequence[Regression]) -> str:
    """Returns the comparison as Markdown: a headline, a table of metrics, and any differences between the rigs."""
    why = {
        each.metric: f"**{'Regression' if each.comparable else 'Not comparable'}:** {_escape_markdown(each.why)}"
        for each in found
    }
    lines = [f"### {_escape_markdown(run.scenario)}: {_headline(baseline, run, found)}", ""]
    lines += ["| Metric | Baseline | Run | |", "| --- | --- | --- | --- |"]
    for name in {**baseline.metrics, **run.metrics}:
        if name in TITLES or name in why or name in (verdict.metric for verdict in run.criteria):
            cells = TITLES.get(name, name), *(_figure(result, name).plain for result in (baseline, run))
            lines.append(f"| {' | '.join(map(_escape_markdown, cells))} | {why.get(name, '')} |")
    if differences := _differences(baseline, run):
        lines += ["", "| What differs | Baseline | Run |", "| --- | --- | --- |"]
        lines += [f"| {' | '.join(map(_escape_markdown, row))} |" for row in differences]
    return "\n".join(lines) + "\n\n"


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~$!:]", r"\\\g<0>", " ".join(text.split()))


def _differences(*both: Result) -> list[tuple[str, str, str]]:
    old, new = ({"seed": str(each.seed), **each.rig, "problems": " ".join(each.problems)} for each in both)
    return [(part, old.get(part) or "-", new.get(part) or "-") for part in old | new if old.get(part) != new.get(part)]


def _figure(result: Result, name: str) -> Text:
    estimate = result.metrics.get(name, Estimate())
    spread = f" {interval(estimate).replace(' to ', '-')}" if interval(estimate) else ""
    return Text.assemble(
        number(estimate.value), (spread, "dim"), (" FAIL" if name in result.failed_metrics else "", "bold red")
    )
