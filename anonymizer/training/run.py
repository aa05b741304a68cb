"""What `veilwing train` does: label, fit the face space, train the parser, train the generator."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import torch

from anonymizer.detection import Detector
from anonymizer.training.critic import RESNET18
from anonymizer.training.faces import labelled_faces
from anonymizer.training.fit_space import fit_face_space
from anonymizer.training.generator_lesson import GeneratorLesson
from anonymizer.training.loop import teach
from anonymizer.training.parser_lesson import ParserLesson
from anonymizer.training.teacher import Teacher
from anonymizer.yunet import load_yunet
from veilwing_core.errors import InputError, RigError
from veilwing_core.files import written_whole

_TEACHER = "face_landmark.tflite"
_FEWEST_FACES = 50


@dataclass(frozen=True)
class Plan:
    parser_steps: int
    generator_steps: int
    seed: int = 0


def train(faces_folder: Path, out: Path, models: Path | None, plan: Plan) -> None:
    """Leaves in `out` the three files that `--weights` reads, and the checkpoints to go on from."""
    if models is None or not (models / _TEACHER).is_file():
        raise InputError(f"Training labels faces with MediaPipe's {_TEACHER}: put it in the --models folder.")
    resnet = RESNET18.find(models)
    if resnet is None:
        raise RigError(f"Download {RESNET18.name} from huggingface.co/{RESNET18.repository} into {models}.")
    out.mkdir(parents=True, exist_ok=True)
    faces = labelled_faces(faces_folder, Detector(load_yunet(models)), Teacher(models / _TEACHER), out / "labels.json")
    if len(faces) < _FEWEST_FACES:
        raise InputError(f"{faces_folder} has {len(faces)} usable faces; training needs {_FEWEST_FACES} or more.")
    space, examples = fit_face_space(faces)
    with written_whole(out / "face_space.npz") as partial:
        space.save(partial)
    print(f"{len(faces)} faces for the parser, {len(examples)} of them for the generator")
    torch.manual_seed(plan.seed)
    teach(ParserLesson(faces, space), plan.parser_steps, out, plan.seed)
    teach(GeneratorLesson(examples, space, resnet), plan.generator_steps, out, plan.seed)
