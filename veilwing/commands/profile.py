"""The `veilwing profile` command, which times the onboard pipeline's stages on this computer."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from veilwing.commands import common
from veilwing.core.errors import InputError


@click.command()
@click.option("-o", "--output", type=common.PATH, default="computer.json", metavar="FILE", help="The file to write.")
@click.option("--config", type=common.PATH, metavar="FILE", help="Measure what this companion's file runs.")
@click.option("--frames", type=click.IntRange(5, 10_000), default=16, help="For each frame size and number of people.")
@click.option("--rate", type=click.FloatRange(1, 100), default=10.0, metavar="HZ", help="The camera's frame rate.")
@common.anonymizer
@common.slam_options
@common.anonymizer_options
def profile(output: Path, config: Path | None, frames: int, **options: Any) -> None:
    """Measure the onboard pipeline on this computer, for `veilwing run --computer`."""
    import msgspec

    from veilwing.anonymizer.config import AnonymizerConfig
    from veilwing.core.files import atomic_write
    from veilwing.core.progress import stage_reporter
    from veilwing.hil.config import SlamConfig, load_config
    from veilwing.hil.perception.profiling import measure_profile

    if output.is_dir() or not output.absolute().parent.is_dir():
        raise InputError(f"The output {output} must be a file in a folder that exists.")
    if config:
        common.refuse_beside_config(options)
        onboard = load_config(config)
        anonymizer, slam, rate_hz = onboard.anonymizer, onboard.slam, onboard.camera.rate_hz
    else:
        method_options = common.take_method_options(options)
        anonymizer = AnonymizerConfig.on_desktop(
            options["anonymizer"], options["detector"], method_options, options["models"]
        )
        slam, rate_hz = SlamConfig(options["slam"], options["orbslam2"], options["vocabulary"]), options["rate"]
    with common.progress_bar() as progress:
        measured = measure_profile(anonymizer, slam, rate_hz, frames, stage_reporter(progress)("Profiling"))
    with atomic_write(output) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(measured)) + b"\n")
    click.echo(f"{measured.computer}, with {measured.anonymizer}. Milliseconds:")
    click.echo(f"{'stage':12}{'fixed':>9}{'a megapixel':>13}{'a face':>9}")
    for stage, cost in measured.stages.items():
        click.echo(f"{stage:12}{cost.fixed_ms:9.1f}{cost.per_megapixel_ms:13.1f}{cost.per_face_ms:9.1f}")
    click.echo(
        f"While both run, the anonymizer takes {measured.anonymizer_slowdown:.1f} times as long, "
        f"and SLAM {measured.slam_slowdown:.1f} times."
    )
    click.echo(f"Wrote {click.format_filename(output)}.")
