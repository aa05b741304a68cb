"""A sweep's report: its page, its report.json and its table in the terminal."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from veilwing.scenarios.evidence.summary import Summary
from veilwing.scenarios.experiments.sweep.result import METRICS, Group, Sweep
from veilwing.scenarios.report.data import write_json
from veilwing.scenarios.report.formatting import TITLES, number
from veilwing.scenarios.report.html import write_html, write_summary
from veilwing.scenarios.report.plot_style import despine, escape_label, svg

_IN_TERMINAL = {
    "recall_at_1": "Recall@1",
    "exposed_face_rate": "Exposed",
    "keypoint_retention": "Retention",
    "ate_m": "ATE (m)",
}


def write_sweep(folder: Path, sweep: Sweep, summaries: Mapping[str, Summary]) -> None:
    """Writes report.json, summary.html with each group's summary, and report.html."""
    write_json(folder, sweep)
    write_html(
        folder / "report.html",
        "sweep.html.jinja",
        result=sweep,
        metrics=METRICS,
        plot=_privacy_against_slam(sweep),
        summaries=summaries,
        summary_page=write_summary(folder, f"A sweep of {sweep.sweep}", summaries),
    )


def show_sweep(console: Console, sweep: Sweep, folder: Path) -> None:
    """Prints each group's pass count and mean metrics, the runs that ended in errors, and the report's path."""
    table = Table("Settings", "Passed", *_IN_TERMINAL.values(), box=box.SIMPLE_HEAD, title="Means of the runs")
    table.columns[0].overflow = "fold"
    for group in sweep.groups:
        passed = f"{sum(bool(run.passed) for run in group.runs)} of {len(group.runs)}"
        table.add_row(Text(group.label), passed, *(number(_mean(group, metric)) for metric in _IN_TERMINAL))
    lines = [
        f"{label}: {each.metric} {each.expected} is {each.finding}."
        + ("" if each.pooled.value is None else f" Pooled over the seeds, it is {number(each.pooled.value)}.")
        for label, criteria in sweep.pooled.items()
        for each in criteria
    ]
    lines += [f"Not made: {run.folder}: {run.remark}" for run in sweep.lost]
    lines.append(
        f"{len(sweep.runs) - len(sweep.lost)} of {len(sweep.runs)} runs made. Report: {folder / 'report.html'}"
    )
    console.print(table)
    console.print(Text("\n".join(lines)), soft_wrap=True)


def _mean(group: Group, metric: str) -> float | None:
    return float(values.mean()) if len(values := group.values(metric)) else None


def _privacy_against_slam(sweep: Sweep) -> bytes:
    figure = Figure((11, 7), layout="constrained")
    for row, privacy in zip(figure.subplots(2, 2, sharex="col", sharey="row"), ("recall_at_1", "exposed_face_rate")):
        for axes, cost in zip(row, ("keypoint_retention", "ate_m")):
            for index, (group, marker) in enumerate(zip(sweep.groups, cycle("osD^vP*"))):
                points = np.array([(run.metrics[cost], run.metrics[privacy]) for run in group.runs], float)
                axes.plot(
                    *points.T, marker, color=f"C{index}", alpha=0.8, clip_on=False, label=escape_label(group.label)
                )
            despine(axes).set(xlabel=TITLES[cost], ylabel=TITLES[privacy])
            axes.label_outer()
            axes.set_yscale("symlog", linthresh=0.01, linscale=0.4)
            axes.set(ylim=(0, 1.2), yticks=(ticks := (0, 0.01, 0.03, 0.1, 0.3, 1)), yticklabels=ticks)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return svg(figure)
