"""What `veilwing train --preset people` does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from veilwing.anonymizer.training.loop import first_process_first, process_group, train_task
from veilwing.anonymizer.training.people import teachers
from veilwing.anonymizer.training.people.labels import LabelledPicture
from veilwing.anonymizer.training.people.network import MOBILENET
from veilwing.anonymizer.training.people.photographs import labelled_photographs
from veilwing.anonymizer.training.people.samples import PeopleSamples
from veilwing.anonymizer.training.people.train_people import PeopleTask
from veilwing.anonymizer.training.run import with_teachers
from veilwing.core.errors import InputError

_SHARES = (0.62, 0.38)  # of photographs and of renders
_FEWEST_PEOPLE = 10

Renders = Callable[[int, Path, int], list[LabelledPicture]]  # from a count, a folder to keep them in, and a seed


@dataclass(frozen=True)
class PeoplePreset:
    """Settings of the `people` preset. `renders` is the number of the twin's views to learn from."""

    steps: int = 12_500
    renders: int = 4200


def train_people(
    folder: Path, out: Path, models: Path | None, preset: PeoplePreset, render: Renders, seed: int
) -> None:
    """Trains the person network on the photographs in `folder` and on renders. Writes `people.onnx` to `out`."""
    teacher_folder, backbone = with_teachers(models, teachers.BOXES, teachers.POSE), MOBILENET.require(models)
    with process_group():
        with first_process_first():
            photographs = labelled_photographs(folder, teacher_folder, out / "pictures")
            if (count := sum(len(each.people.sizes) for each in photographs)) < _FEWEST_PEOPLE:
                raise InputError(f"{folder} shows {count} people; training needs {_FEWEST_PEOPLE} or more.")
            renders = render(preset.renders, out / "pictures", seed)
        torch.manual_seed(seed)
        train_task(PeopleTask(PeopleSamples([photographs, renders], _SHARES), backbone), preset.steps, out, seed)
