"""The command line. Each command imports its code only when it is called."""

from __future__ import annotations

import sys
import traceback
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from veilwing_core.errors import InputError, RigError, VeilwingError

if TYPE_CHECKING:
    from rich.progress import Progress

_PATH = click.Path(path_type=Path)
_SEED = click.IntRange(min=0)
_METHODS = "semantic, or a baseline: blur, pixelate, solid, none."
_models = click.option("--models", type=_PATH, metavar="DIR", help="Folder of model files. Default: $VEILWING_MODELS.")
_weights = click.option(
    "--weights", type=_PATH, metavar="DIR", help="Weights from `veilwing train`, instead of the shipped ones."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="veilwing")
def cli() -> None:
    """A simulation-first testbed for privacy-preserving drones.

    Exit codes: 0 passed, 1 a criterion failed, 2 bad usage or input, 3 the rig could not run.
    """


@cli.command()
@click.argument("scenario")
@click.option("--out", type=_PATH, metavar="DIR", help="Report folder. Default: a new one under runs/.")
@click.option("--seed", type=_SEED, default=0, help="Decides the cast, their routes, noise and new faces.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change camera, camera_hz or portraits.")
@click.option("--anonymizer", default="semantic", metavar="NAME", help=_METHODS)
@click.option("--sim", type=click.Choice(["twin"]), default="twin", expose_value=False)
@click.option("--autopilot", type=click.Choice(["builtin"]), default="builtin", expose_value=False)
@click.option("--slam", type=click.Choice(["orbslam3"]), default="orbslam3", expose_value=False)
@click.option("--save-frames", is_flag=True, help="Keep the left eye as raw/NNNNNN.png and anonymized/NNNNNN.png.")
@click.option(
    "--recognizer",
    "recognizers",
    type=_PATH,
    multiple=True,
    metavar="FILE",
    help="Also attack with this ArcFace-style ONNX model.",
)
@click.option("--vocabulary", type=_PATH, metavar="FILE", help="Your ORBvoc.txt, instead of the built one.")
@_models
@_weights
def run(scenario: str, out: Path | None, settings: tuple[str, ...], **options: Any) -> None:
    """Fly SCENARIO, a built-in name or a script, and score it."""
    from rich.console import Console

    from scenarios import runner
    from scenarios.loading import load_scenario
    from scenarios.report.terminal import show

    loaded = load_scenario(scenario).with_settings(settings)
    out = out or Path("runs", f"{loaded.name}-{datetime.now():%Y%m%d-%H%M%S}-seed{options['seed']}")
    with _progress() as progress:
        result = runner.run(loaded, out, runner.RunOptions(**options), progress)
    show(Console(), result, out)
    sys.exit(0 if result.passed else 1)


@cli.command("list")
def list_scenarios() -> None:
    """Name the built-in scenarios."""
    from scenarios.loading import built_in_scenarios

    for name, summary in built_in_scenarios().items():
        click.echo(f"{name}  {summary}")


@cli.command()
@click.argument("source", metavar="INPUT", type=_PATH)
@click.option("-o", "--output", type=_PATH, required=True, help="A file, or for a folder a folder with the same names.")
@click.option("--method", default="semantic", metavar="NAME", help=_METHODS)
@click.option("--seed", type=_SEED, help="Makes the new faces repeatable. Default: the system's random source.")
@_models
@_weights
def anonymize(
    source: Path, output: Path, method: str, seed: int | None, models: Path | None, weights: Path | None
) -> None:
    """Replace the faces in a picture, a video or a folder."""
    from anonymizer.detection import Detector
    from anonymizer.footage.files import Footage
    from anonymizer.hub import models_folder
    from anonymizer.methods import method_named
    from anonymizer.yunet import load_yunet

    chosen, detector = method_named(method, weights), Detector(load_yunet(models_folder(models)))
    with _progress() as progress:
        summary = Footage(detector, chosen, seed, progress).anonymize(source, output)
    for path in summary.not_media:
        click.echo(f"Not a picture or video, and not copied: {path}")
    click.echo(
        f"Wrote {output}. Files: {summary.files}, frames: {summary.frames}, face sightings: {summary.sightings}."
    )
    click.echo(f"Method: {method}. Detector: {detector.name}. Sound and metadata are left out.")
    for failure in summary.failures:
        click.echo(f"Error: {failure}", err=True)
    sys.exit(InputError.exit_code if summary.failures else 0)


@cli.command()
@click.argument("faces", metavar="FACES_DIR", type=_PATH)
@click.option(
    "--out", type=_PATH, metavar="DIR", required=True, help="For weights and checkpoints. Name it again to resume."
)
@click.option("--parser-steps", type=click.IntRange(min=0), default=7000)
@click.option("--generator-steps", type=click.IntRange(min=0), default=9000)
@click.option("--seed", type=_SEED, default=0)
@_models
def train(faces: Path, out: Path, models: Path | None, **plan: int) -> None:
    """Train the parser and the generator on a folder of portraits."""
    from anonymizer.hub import models_folder

    try:
        from anonymizer.training import run as training
    except ModuleNotFoundError as error:
        raise RigError(f"Training needs {error.name}. In Veilwing's folder, run: pip install '.[train]'") from error
    training.train(faces, out, models_folder(models), training.Plan(**plan))
    click.echo(f"Use the result with: --weights {out}")


def _progress() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def main() -> None:
    try:
        cli(prog_name="veilwing", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Stopped.", err=True)
        sys.exit(130)
    except VeilwingError as error:
        _fail(error)
    except ImportError as error:
        _fail(RigError(f"{error}. Run `make setup`; scenarios need Python 3.10 to 3.13 on x86-64 Linux."))
    except OSError as error:
        _fail(RigError(str(error)))
    except Exception:
        traceback.print_exc()  # a fault of ours; Python's own exit code would read as a failed criterion
        sys.exit(RigError.exit_code)


def _fail(error: VeilwingError) -> None:
    click.echo("Error: " + " ".join(str(error).splitlines()), err=True)
    sys.exit(error.exit_code)
