"""The AirSim commands: `veilwing serve` emulates its API, and `veilwing export` writes assets for Unreal."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from veilwing.commands import common


@click.command()
@click.argument("scenario")
@click.option("--port", type=common.PORT, default=41451, help="On loopback. 0 takes a free one.")
@click.option("--seed", type=common.SEED, default=0, help="Decides the cast, their routes and noise.")
@common.settings
@click.option("--autopilot", type=click.Choice(["builtin", "px4"]), default="builtin", help="px4 waits for a PX4 SITL.")
@click.option("--px4-port", type=common.PORT, default=4560, help="Where it waits.")
@click.option("--score", type=common.PATH, metavar="DIR", help="Score the flight into this folder, and then exit.")
@click.option("--ros2", is_flag=True, help="Also publish the cameras, IMU, ground truth and clock on ROS 2 topics.")
@click.option("--anonymizer", metavar="NAME", help=f"Serve anonymized pictures, as --score does: {common.METHODS}")
@click.option("--record", is_flag=True, help="With --score: keep the raw frames and ground truth.")
@common.slam_options
@common.recognizers
@common.anonymizer_options
def serve(
    scenario: str, port: int, settings: tuple[str, ...], px4_port: int, score: Path | None, ros2: bool, **options: Any
) -> None:
    """Serve SCENARIO's world and people as AirSim would, until Ctrl-C or until a scored flight has landed."""
    from rich.console import Console

    from veilwing.scenarios.report.terminal import print_result
    from veilwing.scenarios.runner.options import RunOptions
    from veilwing.scenarios.serving import serve as serving

    anonymizes = bool(score or options["anonymizer"])
    if not score:
        common.refuse_without("--score", ("record", "slam", "orbslam2", "vocabulary", "recognizers"))
    if not anonymizes:
        common.refuse_without("--anonymizer or --score", ("detector", "region", "geometry", "proxies", "weights"))
    result = serving.serve(
        scenario,
        serving.ServeOptions(settings, port, px4_port, anonymizes, score, ros2),
        RunOptions(**{**options, "anonymizer": options["anonymizer"] or RunOptions.anonymizer}),
        click.echo,
    )
    if result and score:
        print_result(Console(), result, score)
        sys.exit(0 if result.passed else 1)


@click.command()
@click.argument("scenario")
@click.option("--out", type=common.PATH, metavar="DIR", required=True)
@common.settings
@common.models
def export(scenario: str, out: Path, settings: tuple[str, ...], models: Path | None) -> None:
    """Write SCENARIO's world and people as glTF for Unreal, and AirSim's settings."""
    from veilwing.scenarios.loading import load_scenario
    from veilwing.scenarios.rigs.airsim.export import export as export_project

    with common.progress_bar() as progress:
        people = export_project(load_scenario(scenario).with_settings(settings), out, models, progress)
    click.echo(f"The world and {people} people are in {out / 'assets'}. Import all of them into the Unreal project.")
    click.echo(f"Start AirSim with one of {out / 'settings-{builtin,sitl,hitl}.json'}.")
