"""Options and the progress bar that several commands share."""

from __future__ import annotations

from datetime import datetime
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterable

import click
from click.core import ParameterSource

from veilwing.core.errors import InputError, decided_by_config

if TYPE_CHECKING:
    from rich.progress import Progress

    from veilwing.anonymizer.methods.factory import MethodOptions

PATH = click.Path(path_type=Path)
PORT = click.IntRange(0, 65535)
SEED = click.IntRange(min=0)
METHODS = "semantic, proxy, a baseline (blur, pixelate, solid, blank, none), or your own as module:object."
SETTINGS = (
    "calibration, camera, camera_hz, camera_pitch, exposure_ms, gps, light, noise, portraits, readout_ms, sensors or "
    "vehicle"
)

Command = Callable[..., None]


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Combines click options into one decorator, which keeps their order in the help text."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


out = click.option("--out", type=PATH, metavar="DIR", help="Report folder. Default: a new one under runs/.")
models = click.option("--models", type=PATH, metavar="DIR", help="Folder of model files. Default: $VEILWING_MODELS.")
settings = click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help=f"Change {SETTINGS}.")
anonymizer = click.option("--anonymizer", default="semantic", metavar="NAME", help=METHODS)
weights = click.option(
    "--weights", type=PATH, metavar="DIR", help="Weights from `veilwing train`, instead of the shipped ones."
)
recognizers = click.option(
    "--recognizer",
    "recognizers",
    type=PATH,
    multiple=True,
    metavar="FILE|sface",
    help="Also attack with this ArcFace-style ONNX model, or with SFace, which is downloaded once.",
)
anonymizer_options = together(
    click.option("--detector", default="yunet", metavar="NAME", help="yunet, faceboxes, or your own as module:object."),
    click.option(
        "--region", type=click.Choice(["face", "head", "person"]), help="What `semantic` replaces.  [default: head]"
    ),
    click.option(
        "--geometry",
        type=click.Choice(["borrowed", "own"]),
        default="borrowed",
        help="Whose outlines `semantic` paints on. The person's own give them away more often.",
    ),
    click.option("--proxies", type=PATH, metavar="FILE", help="For `proxy`: a set from `veilwing proxies`."),
    weights,
    models,
)
onboard_options = together(
    click.option("--config", type=PATH, metavar="FILE", help="Fly what this companion's TOML file describes."),
    click.option("--computer", type=PATH, metavar="FILE", help="Simulate the timing of this `veilwing profile`."),
)
engine_options = together(
    click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Processes at a time."),
    click.option("--ray", metavar="ADDRESS", help="Work on this Ray cluster instead."),
)
token_file = click.option(
    "--token-file", type=PATH, metavar="FILE", help="The companion's token. Default: $VEILWING_TOKEN, or your own."
)
rig_options = together(
    click.option("--sim", type=click.Choice(["twin", "airsim"]), default="twin"),
    click.option("--airsim", default="127.0.0.1:41451", metavar="HOST[:PORT]", help="Where AirSim listens."),
    click.option("--autopilot", type=click.Choice(["builtin", "px4", "pixhawk"]), default="builtin"),
    click.option("--px4", type=PATH, metavar="BUILD_DIR", help="The PX4 SITL to start. Default: $VEILWING_PX4."),
    click.option("--px4-instance", type=click.IntRange(0, 9), help="Attach to this running PX4 instead."),
    click.option("--device", metavar="PATH", help="HIL: the board's USB, such as /dev/ttyACM0."),
    click.option("--onboard", metavar="HOST[:PORT]", help="HIL: where `veilwing onboard` runs."),
    token_file,
)
slam_options = together(
    click.option("--slam", default="orbslam3", metavar="NAME", help="orbslam3, orbslam2, or yours as module:object."),
    click.option("--orbslam2", type=PATH, metavar="DIR", help="Your built ORB_SLAM2. Default: $VEILWING_ORBSLAM2."),
    click.option("--vocabulary", type=PATH, metavar="FILE", help="Your ORBvoc.txt, instead of the built one."),
)


def take_method_options(options: dict[str, Any]) -> MethodOptions:
    """Removes the anonymization method's options from `options`, and returns them as `MethodOptions`."""
    from veilwing.anonymizer.methods.factory import MethodOptions

    return MethodOptions(*(options.pop(name) for name in ("weights", "region", "geometry", "proxies")))


def refuse_beside_config(options: Iterable[str]) -> None:
    """Raises InputError if one of these options was typed beside `--config`, even with its default value."""
    context = click.get_current_context()
    for name in options:
        if context.params["config"] and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise decided_by_config(name)


def refuse_without(needed: str, options: Iterable[str]) -> None:
    """Raises InputError if one of these options was typed, since it has no effect without `needed`."""
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in options and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise InputError(f"{option.opts[0]} needs {needed}.")


def new_report_folder(name: str, seed: int | None = None) -> Path:
    """Returns the default report path, `runs/NAME-DATE-TIME[-seedN]`, without creating it."""
    suffix = "" if seed is None else f"-seed{seed}"
    return Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}{suffix}")


def progress_bar() -> Progress:
    """Returns a transient progress display on stderr, which is disabled unless stderr is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
