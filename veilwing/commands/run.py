"""`veilwing run`, `list` and `compare`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from veilwing.commands import common


@click.command()
@click.argument("scenario")
@common.out
@click.option("--seed", type=common.SEED, default=0, help="Decides the cast, their routes, noise and new faces.")
@common.settings
@click.option("--anonymizer", default="semantic", metavar="NAME", help=common.METHODS)
@common.rig_options
@click.option(
    "--actor", "actors", multiple=True, metavar="ASSET", help="AirSim: your blueprints, instead of our people."
)
@click.option("--own-level", is_flag=True, help="AirSim: fly in the level as it is, without our world.")
@click.option("--station-flies", is_flag=True, help="HIL: leave the flying to the station, until it has landed.")
@common.slam_options
@click.option("--save-frames", is_flag=True, help="Keep the left eye as raw/NNNNNN.png and anonymized/NNNNNN.png.")
@common.recognizers
@common.anonymizer_options
def run(scenario: str, out: Path | None, settings: tuple[str, ...], **options: Any) -> None:
    """Fly SCENARIO, a built-in name or a script, and score it."""
    from rich.console import Console

    from scenarios import runner
    from scenarios.loading import load_scenario
    from scenarios.report.terminal import show

    loaded = load_scenario(scenario).with_settings(settings)
    out = out or common.new_report_folder(loaded.name, options["seed"])
    with common.progress_bar() as progress:
        result = runner.run(loaded, out, runner.RunOptions(**options), progress)
    show(Console(), result, out)
    sys.exit(0 if result.passed else 1)


@click.command("list")
def list_scenarios() -> None:
    """Name the built-in scenarios."""
    from scenarios.loading import built_in_scenarios

    scenarios = built_in_scenarios()
    for name, summary in scenarios.items():
        click.echo(f"{name:{max(map(len, scenarios))}}  {summary}")


@click.command()
@click.argument("baseline", type=common.PATH, metavar="BASELINE_DIR")
@click.argument("other", type=common.PATH, metavar="RUN_DIR")
def compare(baseline: Path, other: Path) -> None:
    """Put two runs of one scenario side by side. It fails if the second fails a criterion that the first does not."""
    from rich.console import Console

    from scenarios.comparing import load_result, newly_failed, show_both

    both = load_result(baseline), load_result(other)
    failed = newly_failed(*both)
    show_both(Console(), *both)
    click.echo(f"Newly failed: {', '.join(failed)}." if failed else "No criterion has newly failed.")
    sys.exit(1 if failed else 0)
