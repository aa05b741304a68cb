"""A hunt's report: its page, its report.json and its lines in the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from veilwing.anonymizer.imaging.lighting import correct_exposure
from veilwing.scenarios.experiments.hunt.result import Hunt, Trial
from veilwing.scenarios.experiments.hunt.trials import Pictures
from veilwing.scenarios.report.data import write_json
from veilwing.scenarios.report.html import write_html
from veilwing.scenarios.report.plot_style import BLUE, GREY, ORANGE, RED, despine, svg

_AXES = {
    "distance": "Distance (m)",
    "yaw": "Face turned (degrees)",
    "pitch": "Camera looking down (degrees)",
    "light": "Light (times the scenario's)",
    "speed": "Speed (m/s)",
    "occlusion": "Share behind a pillar",
}
_MARKS = {"held": ("o", BLUE), "exposed": ("^", ORANGE), "named": ("X", RED), "unseen": (".", GREY)}


def write_hunt(folder: Path, hunt: Hunt, cases: Sequence[tuple[Trial, Pictures]]) -> None:
    """Writes report.json and report.html, with the raw and anonymized image of each of `cases`."""
    write_json(folder, hunt)
    shown = [(trial, list(map(correct_exposure, pictures))) for trial, pictures in cases]
    values = {"cases": shown, "axes": _AXES, "finding": finding(hunt), "plot": _envelope_plot(hunt)}
    write_html(folder / "report.html", "hunt.html.jinja", result=hunt, **values)


def finding(hunt: Hunt) -> str:
    """Returns a summary of how many trials had each verdict."""
    people = [each.outcome for each in hunt.trials if each.outcome.person_sightings]
    if people:
        return (
            f"Of {len(hunt.trials)} trials, a face was named in {hunt.count('named')}, and part of a person was left "
            f"raw in {sum(each.person_exposed > 0 for each in people)}. The anonymizer held in {hunt.count('held')}, "
            f"and {hunt.count('unseen')} showed nobody."
        )
    return (
        f"Of {len(hunt.trials)} trials, a face was named in {hunt.count('named')}, and exposed but not named in "
        f"{hunt.count('exposed')}. The anonymizer held in {hunt.count('held')}, "
        f"and {hunt.count('unseen')} showed no face."
    )


def _envelope_plot(hunt: Hunt) -> bytes:
    figure, names = Figure((11, 4), layout="constrained"), list(_AXES)
    for axes, pair in zip(figure.subplots(1, 3), zip(names[::2], names[1::2])):
        if hunt.envelope:
            (left, right), (bottom, top) = (hunt.envelope[name] for name in pair)
            axes.add_patch(
                Rectangle((left, bottom), right - left, top - bottom, color=BLUE, alpha=0.12, label="envelope")
            )
        for verdict, (marker, colour) in _MARKS.items():
            chosen = [trial.conditions for trial in hunt.trials if trial.verdict == verdict]
            coordinates = ([getattr(each, name) for each in chosen] for name in pair)
            axes.plot(*coordinates, marker, color=colour, markersize=4 if verdict == "held" else 7, label=verdict)
        if pair[1] == "light":
            axes.set(yscale="log", yticks=(ticks := (0.05, 0.1, 0.3, 1, 3)), yticklabels=ticks)
            axes.minorticks_off()
        despine(axes).set(xlabel=_AXES[pair[0]], ylabel=_AXES[pair[1]])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return svg(figure)
