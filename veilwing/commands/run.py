"""`veilwing run` and `veilwing list`."""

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
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change camera, camera_hz or portraits.")
@click.option("--anonymizer", default="semantic", metavar="NAME", help=common.METHODS)
@click.option("--sim", type=click.Choice(["twin"]), default="twin", expose_value=False)
@click.option("--autopilot", type=click.Choice(["builtin"]), default="builtin", expose_value=False)
@click.option("--slam", type=click.Choice(["orbslam3"]), default="orbslam3", expose_value=False)
@click.option("--save-frames", is_flag=True, help="Keep the left eye as raw/NNNNNN.png and anonymized/NNNNNN.png.")
@common.recognizers
@click.option("--vocabulary", type=common.PATH, metavar="FILE", help="Your ORBvoc.txt, instead of the built one.")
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

    for name, summary in built_in_scenarios().items():
        click.echo(f"{name}  {summary}")
