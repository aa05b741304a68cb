"""The commands that build models: `veilwing train` for network weights, and `proxies` for a set of proxy faces."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

import click

from veilwing.commands import common
from veilwing.core.errors import InputError, RigError

_NETWORKS = ("parser", "emotion", "eyelids", "generator", "small", "detail", "segmenter", "head", "fuser")
_OPTIONS = {
    "fast": ("attributes", *(f"{name}_steps" for name in _NETWORKS)),
    "paper": ("steps", "size", "width", "batch", "vgg"),
    "people": ("steps", "renders"),
}
_COUNT = click.IntRange(min=1)


def _step_counts(command: Callable[..., None]) -> Callable[..., None]:
    for name in reversed(_NETWORKS):
        command = click.option(f"--{name}-steps", type=click.IntRange(min=0), help="fast: 0 skips it.")(command)
    return command


@click.command()
@click.argument("pictures", metavar="PICTURES_DIR", type=common.PATH)
@click.option(
    "--out",
    type=common.PATH,
    metavar="DIR",
    required=True,
    help="For weights and checkpoints. Name it again to resume.",
)
@click.option(
    "--preset",
    type=click.Choice(list(_OPTIONS)),
    default="fast",
    help="fast makes the shipped weights for faces, and people the person network, on a CPU. "
    "paper is Lee et al.'s Algorithm 1, for GPUs.",
)
@_step_counts
@click.option(
    "--attributes",
    type=click.Choice(["tone", "recognizer"]),
    help="fast: what `proxy` fuses in. recognizer is its paper's way, and leaks identity.",
)
@click.option("--steps", type=_COUNT, help="paper: default 400000. people: default 12500.")
@click.option("--renders", type=click.IntRange(min=0), help="people: views of the twin to learn from, default 4200.")
@click.option("--size", type=_COUNT, help="paper: pixels across, default 256.")
@click.option("--width", type=_COUNT, help="paper: channels of a first layer, default 64.")
@click.option("--batch", type=_COUNT, help="paper: faces a step in each process, default 4.")
@click.option(
    "--vgg", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="paper: instead of the hub's VGG-19."
)
@click.option("--seed", type=common.SEED, default=0)
@common.models
def train(pictures: Path, out: Path, preset: str, seed: int, models: Path | None, **options: Any) -> None:
    """Train the anonymizers on portraits or CelebAMask-HQ, or the person network on photographs."""
    from veilwing.anonymizer.models.hub import models_folder

    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if name not in _OPTIONS[preset]:
            raise InputError(f"--{name.replace('_', '-')} is not an option of the preset {preset}.")
    try:
        from veilwing.anonymizer.training import run
        from veilwing.anonymizer.training.people.run import PeoplePreset, train_people
    except ModuleNotFoundError as error:
        raise RigError(f"Training needs {error.name}. In Veilwing's folder, run: pip install -e '.[train]'") from error
    if preset == "people":
        from veilwing.scenarios.training_renders import labelled_renders

        train_people(pictures, out, models_folder(models), PeoplePreset(**given), labelled_renders, seed)
        click.echo(f"To use the result, copy {out / 'people.onnx'} into your --models folder.")
        return
    steps = {name: given[f"{name}_steps"] for name in _NETWORKS if f"{name}_steps" in given}
    chosen = (
        run.PaperPreset(**given) if preset == "paper" else run.FastPreset(steps, options["attributes"] == "recognizer")
    )
    run.train(pictures, out, models_folder(models), chosen, seed)
    click.echo(f"Use the result with: --weights {out}")


@click.command()
@click.argument("faces", metavar="[FACES_DIR]", type=common.PATH, required=False)
@click.option("--out", type=common.PATH, metavar="DIR", required=True, help="For proxies.npz and elbow.svg.")
@click.option("--count", type=click.IntRange(min=200), default=2000, help="How many to draw, without FACES_DIR.")
@common.weights
@common.models
def proxies(faces: Path | None, out: Path, count: int, weights: Path | None, models: Path | None) -> None:
    """Make a proxy set from the generator, or from a folder of generated portraits."""
    from veilwing.anonymizer.detection.detector import load_detector
    from veilwing.anonymizer.methods.proxy.building import from_folder, from_generator
    from veilwing.anonymizer.models.hub import models_folder
    from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS
    from veilwing.scenarios.report.plots import elbow

    weights = weights or SHIPPED_WEIGHTS
    out.mkdir(parents=True, exist_ok=True)
    with common.progress_bar() as progress:
        if faces is None:
            made = from_generator(weights, count, progress)
        else:
            made = from_folder(faces, weights, load_detector("yunet", models_folder(models)), progress)
    made.save(out / "proxies.npz")
    (out / "elbow.svg").write_bytes(elbow(made.elbow, len(made.centres)))
    click.echo(f"{len(made.clusters)} proxies in {len(made.centres)} clusters. The elbow plot is {out / 'elbow.svg'}.")
    click.echo(f"Use them with: --method proxy --proxies {out / 'proxies.npz'}")
