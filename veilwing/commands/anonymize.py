"""The `veilwing anonymize` command, which anonymizes recorded pictures, videos and ROS bags."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from veilwing.commands import common
from veilwing.core.errors import InputError


@click.command()
@click.argument("source", metavar="INPUT", type=common.PATH)
@click.option(
    "-o", "--output", type=common.PATH, required=True, help="A file, or for a folder a folder with the same names."
)
@click.option("--method", default="semantic", metavar="NAME", help=common.METHODS)
@click.option("--seed", type=common.SEED, help="Makes the new faces repeatable. Default: the system's random source.")
@click.option("--keep-audio", is_flag=True, help="Keep the sound, with its voices.")
@click.option("--keep-location", is_flag=True, help="Keep GPS fixes, a drone's telemetry and a photo's camera tags.")
@click.option("--codec", metavar="NAME", help="h264, h265, vp9, av1, prores or ffv1. Default: by the output's ending.")
@click.option("--quality", type=click.IntRange(0, 51), default=18, help="A video's rate factor. Lower is better.")
@click.option("--salvage", is_flag=True, help="Write the readable part of a damaged video or bag.")
@click.option("--review", type=common.PATH, metavar="DIR", help="Write review.html and tracks.json: where to look.")
@click.option("--edits", type=common.PATH, metavar="FILE", help="Regions to add, and tracks or regions to exempt.")
@click.option("--stereo/--no-stereo", default=None, help="Side-by-side frames. Default: told from the first frame.")
@click.option("--drop-topic", "drop_topics", multiple=True, metavar="TOPIC", help="Leave this topic out of a bag.")
@common.engine_options
@common.anonymizer_options
def anonymize(source: Path, output: Path, **options: Any) -> None:
    """Replace the faces, or the whole people, in a picture, a video, a ROS bag or a folder."""
    from veilwing.scenarios import footage

    method_options = common.take_method_options(options)
    jobs, ray = options.pop("jobs"), options.pop("ray")
    options["engine"] = footage.Engine(jobs, ray) if jobs or ray else None
    with common.progress_bar() as progress:
        chosen = footage.AnonymizeOptions(method_options=method_options, **options)
        summary = footage.anonymize(source, output, chosen, progress)
    lines = [
        f"Not a picture, video or bag, and not copied: {click.format_filename(path)}" for path in summary.not_media
    ]
    if summary.already_done:
        lines.append(f"Files already done by an earlier run: {summary.already_done}.")
    if summary.files:
        hint = " --keep-audio keeps the sound." if "sound" in summary.dropped else ""
        if any(each.startswith("the location") for each in summary.dropped):
            hint += " --keep-location keeps the location."
        lines.append(f"Wrote {click.format_filename(output)}. Files: {summary.files}, frames: {summary.frames}.")
        if not chosen.anonymizer_config.is_plugin:  # a plug-in does not report its detections
            what = "People" if method_options.region == "person" else "Faces"
            lines.append(
                f"{what} replaced: {summary.replaced}. Covered plainly: {summary.covered}. Each frame counts anew."
            )
        lines += [
            f"Dropped: {', '.join(sorted(summary.dropped)) or 'nothing'}.{hint}",
            f"Method: {summary.method.split(' (')[0]}. Detector: {summary.detector}.",
        ]
    lines += [f"Salvaged: {each}" for each in summary.lost]
    if summary.undefined:
        lines.append(f"Copied without a definition to check them by: {', '.join(sorted(summary.undefined))}.")
    for track in summary.spared:
        stream = " ".join(filter(None, (click.format_filename(track.file), track.topic)))
        lines.append(
            f"Spared: track {track.name} of {stream}, score {track.score:.2f}, "
            f"from {track.start_s:.2f} to {track.end_s:.2f} s. Frames: {track.frames}."
        )
    if chosen.review:
        lines.append(f"Where to look: {chosen.review / 'review.html'}")
    for line in lines:
        click.echo(line)
    for failure in summary.failures:
        click.echo(f"Error: {failure}", err=True)
    sys.exit(InputError.exit_code if summary.failures else 0)
