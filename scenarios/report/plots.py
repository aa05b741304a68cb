"""The reports' plots, each as SVG."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from veilwing.scenarios.experiments.evaluation.scores import Scores
from veilwing.scenarios.experiments.slam_study.statistics import SlamRun, values_of
from veilwing.scenarios.report.formatting import TITLES
from veilwing.scenarios.report.plot_style import BLUE, GREY, ORANGE, despine, escape_label, svg
from veilwing.scenarios.scoring.estimates import Estimate
from veilwing.scenarios.scoring.privacy import SIZE_BANDS, YAW_BANDS
from veilwing.scenarios.scoring.trajectories import Trajectories
from veilwing.slam_eval.metrics.trajectory import Trajectory, align

_PERCENTS = (0, 1, 2, 5, 10, 20, 50, 100)


def trajectories(log: Trajectories) -> bytes:
    """Plots the true and the aligned SLAM trajectories from above, and SLAM's position error over time."""
    figure = Figure((11, 4.2), layout="constrained")
    above, error = (despine(axes) for axes in figure.subplots(1, 2, width_ratios=(1, 1.25)))
    for number, path in enumerate(np.transpose(log.people, (1, 0, 2))):
        above.plot(path[:, 1], path[:, 0], color="#cfd4da", linewidth=1, label=None if number else "People")
        above.plot(*path[-1, ::-1], "o", color="#cfd4da", markersize=5)  # or whoever stands still would not show
    true = np.array([pose.position for pose in log.truth.values()])
    above.plot(true[:, 1], true[:, 0], color="#22262b", linewidth=3.5, label="Truth")
    for name, poses, colour in (("SLAM, raw", log.raw, ORANGE), ("SLAM, anonymized", log.anonymized, BLUE)):
        if (fit := align(poses, log.truth)).poses:
            places = np.array([pose.position for pose in fit.poses.values()])
            above.plot(places[:, 1], places[:, 0], color=colour, linewidth=1.3, label=name)
            seconds = (np.array(list(poses)) - min(log.truth)) / 1e6
            error.plot(seconds, 100 * fit.position_errors, color=colour, linewidth=1.3)
    above.set(xlabel="East (m)", ylabel="North (m)", title="From above")
    above.set_aspect("equal", "datalim")
    error.set(
        xlabel="Time since the camera started (s)",
        ylabel="Error (cm)",
        title="Position error after alignment",
        ylim=(0, None),
    )
    error.set_visible(bool(error.lines))
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return svg(figure)


def repeats(runs: Sequence[SlamRun], truth: Trajectory, tracks: Mapping[str, Sequence[Trajectory]]) -> bytes:
    """Plots a SLAM study: the aligned trajectories of all runs, and each run's ATE and rotation error."""
    figure = Figure((11, 4.2), layout="constrained")
    paths, *errors = (despine(axes) for axes in figure.subplots(1, 3, width_ratios=(2.2, 1, 1)))
    true = np.reshape([pose.position for pose in truth.values()], (-1, 3))
    shown = np.sort(np.argsort(np.ptp(true, axis=0))[1:]) if len(true) else np.arange(2)  # its two longest axes
    paths.plot(*true[:, shown].T, color="#22262b", linewidth=3, label="Truth")
    for place, (kind, colour) in enumerate((("raw", ORANGE), ("anonymized", BLUE))):
        for number, poses in enumerate(tracks[kind]):
            places = np.reshape([pose.position for pose in poses.values()], (-1, 3))
            paths.plot(*places[:, shown].T, color=colour, linewidth=0.8, label=None if number else f"SLAM, {kind}")
        for axes, metric in zip(errors, ("ate_m", "rotation_error_deg")):
            values = values_of(runs, kind, metric)
            axes.plot(place + np.linspace(-0.15, 0.15, len(values)), values, "o", color=colour)
            axes.set(title=TITLES[metric], xticks=(0, 1), xticklabels=("Raw", "Anonymized"), xlim=(-0.5, 1.5))
    for axes in errors:
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    paths.set(xlabel=f"{'xyz'[shown[0]]} (m)", ylabel=f"{'xyz'[shown[1]]} (m)", title="After alignment")
    paths.set_aspect("equal", "datalim")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return svg(figure)


def exposure(metrics: Mapping[str, Estimate]) -> bytes:
    """Plots the share of exposed faces by face width and by yaw, with 95% intervals."""
    figure = Figure((11, 2.9), layout="constrained")
    by_size, by_yaw = (despine(axes) for axes in figure.subplots(1, 2, sharey=True))
    for axes, bands, title in (
        (by_size, SIZE_BANDS, "By face width"),
        (by_yaw, YAW_BANDS, "By how far the face is turned"),
    ):
        labels = []
        for place, band in enumerate(bands):
            rate = metrics[f"exposed_face_rate_{band}"]
            labels.append(f"{band.replace('_', ' ')}\n{round((rate.value or 0) * rate.n)} of {rate.n}")
            if rate.value is not None and rate.low is not None and rate.high is not None:
                axes.plot([place] * 2, [100 * rate.low, 100 * rate.high], color=GREY, linewidth=1.2)
                axes.plot(place, 100 * rate.value, "o", color=BLUE, clip_on=False, zorder=3)
        axes.set(xticks=range(len(labels)), xticklabels=labels, xlim=(-0.5, len(labels) - 0.5), title=title)
    by_size.set(ylabel="Exposed (%)", ylim=(0, None))
    return svg(figure)


def stages(stage_ms: Mapping[str, float]) -> bytes:
    """Plots each stage's time per frame, in milliseconds, as a bar chart."""
    figure = Figure((11, 2.3), layout="constrained")
    axes = despine(figure.subplots())
    bars = axes.barh(list(stage_ms), list(stage_ms.values()), color=BLUE, height=0.6)
    axes.bar_label(bars, fmt="%.0f ms", padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    return svg(figure)


def privacy_against_utility(methods: Sequence[Scores]) -> bytes:
    """Plots each method's Recall@1 against its face detection rate and its emotion preservation."""
    figure = Figure((11, 4.2), layout="constrained")
    for axes, utility in zip(figure.subplots(1, 2, sharey=True), ("face_rate", "emotion_kept")):
        first = methods[0].metrics
        axes.axhline(100 * (first["chance"].value or 0), color=GREY, linestyle=":", label="chance")
        axes.plot(100, 100 * (first["recall_at_1_raw"].value or 0), "s", color="#22262b", label="raw")
        for method in methods:
            x, y = (
                100 * np.array([each.value, each.low, each.high], float)
                for each in (method.metrics[utility], method.metrics["recall_at_1_any_face_attack"])
            )
            label = escape_label(method.name)
            axes.errorbar(x[0], y[0], abs(y[1:, None] - y[0]), abs(x[1:, None] - x[0]), "o", elinewidth=1, label=label)
        despine(axes).set(xlabel=f"{TITLES[utility]} (%)", xlim=(-3, 103))
        axes.set_yscale("symlog", linthresh=1, linscale=0.4)
        axes.set(ylim=(0, 125), yticks=_PERCENTS, yticklabels=_PERCENTS)
    figure.axes[0].set_ylabel("Recall@1 (%)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return svg(figure)


def elbow(rows: np.ndarray, chosen: int) -> bytes:
    """Plots the elbow curve of the emotion clustering. `rows` is (n, 3): K, and the mean distances for LPP and PCA."""
    figure = Figure((7, 4), layout="constrained")
    axes = despine(figure.subplots())
    for column, name, colour in ((1, "LPP", BLUE), (2, "PCA", ORANGE)):
        axes.plot(rows[:, 0], rows[:, column], "o-", color=colour, markersize=4, label=name)
    axes.axvline(chosen, color=GREY, linestyle=":", label=f"K = {chosen}")
    axes.set(xlabel="Emotion clusters", ylabel="Mean distance to the nearest centre")
    axes.legend(frameon=False)
    return svg(figure)
