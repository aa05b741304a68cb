"""What `veilwing train` does, in its two presets for faces."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from rich.progress import Progress

from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.face.emotion import EmotionNet
from veilwing.anonymizer.face.face_space import FaceSpace
from veilwing.anonymizer.methods.proxy.building import from_generator
from veilwing.anonymizer.models import mini_xception
from veilwing.anonymizer.models.hub import HubFile
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS
from veilwing.anonymizer.training.data import teachers
from veilwing.anonymizer.training.data.face_samples import FaceSamples
from veilwing.anonymizer.training.data.labelled_faces import Face, labelled_faces
from veilwing.anonymizer.training.fit_space import fit_face_space
from veilwing.anonymizer.training.loop import TrainingTask, first_process_first, process_group, rank, train_task
from veilwing.anonymizer.training.paper.pairs import CELEBA_PICTURES, celeba_pairs, portrait_pairs
from veilwing.anonymizer.training.paper.train_paper import PaperTask
from veilwing.anonymizer.training.resnet18 import RESNET18
from veilwing.anonymizer.training.resting_faces import with_resting_identities
from veilwing.anonymizer.training.tasks.train_detail import DetailTask
from veilwing.anonymizer.training.tasks.train_embedding_fuser import EmbeddingFuserTask
from veilwing.anonymizer.training.tasks.train_emotion import EmotionTask
from veilwing.anonymizer.training.tasks.train_eyelids import EyelidTask
from veilwing.anonymizer.training.tasks.train_fuser import FuserTask
from veilwing.anonymizer.training.tasks.train_generator import GeneratorTask
from veilwing.anonymizer.training.tasks.train_head import HeadTask, SegmenterTask
from veilwing.anonymizer.training.tasks.train_parser import ParserTask
from veilwing.anonymizer.training.tasks.train_small import SmallTask
from veilwing.core.errors import InputError
from veilwing.core.files import atomic_write

VGG19 = HubFile("timm/vgg19.tv_in1k", "model.safetensors", None, "vgg19.safetensors")
STEPS = {
    "parser": 9000,
    "emotion": 8000,
    "eyelids": 1500,
    "generator": 15000,
    "small": 15000,
    "detail": 1500,
    "segmenter": 4500,
    "head": 5000,
    "fuser": 1200,
}
_FEWEST_FACES = 50
_FACE_TEACHERS = (teachers.MESH, teachers.PERSON, teachers.HAIR)


@dataclass(frozen=True)
class FastPreset:
    """Settings of the `fast` preset, which trains the shipped networks. `proxies` is the number of proxy faces."""

    steps: Mapping[str, int] = field(default_factory=dict)  # where they differ from STEPS
    recogniser_attributes: bool = False
    proxies: int = 2000


@dataclass(frozen=True)
class PaperPreset:
    """Settings of the `paper` preset. `size` is the image side in pixels, and `width` the base channel count."""

    steps: int = 400_000
    size: int = 256
    width: int = 64
    batch: int = 4  # for each process
    vgg: Path | None = None


def train(faces_folder: Path, out: Path, models: Path | None, preset: FastPreset | PaperPreset, seed: int = 0) -> None:
    """Trains a preset's networks. Writes to `out` the files that `--weights` reads, and checkpoints for resuming."""
    other = "parser.pt" if isinstance(preset, PaperPreset) else "synthesis.pt"
    if (out / other).exists():
        raise InputError(f"{out} holds the other preset's weights. Name another --out.")
    with process_group():
        if isinstance(preset, PaperPreset):
            _paper(faces_folder, out, models, preset, seed)
        else:
            _fast(faces_folder, out, models, preset, seed)


def _fast(faces_folder: Path, out: Path, models: Path | None, preset: FastPreset, seed: int) -> None:
    folder = with_teachers(models, *_FACE_TEACHERS, mini_xception.FILE_NAME)
    resnet, emotions = RESNET18.require(models), mini_xception.convert_to_onnx(folder / mini_xception.FILE_NAME)
    faces = _labelled(faces_folder, out, folder)
    space, examples = fit_face_space(faces, EmotionNet(emotions))
    if not (out / "fuser.onnx").exists():  # a finished folder keeps its resting identities until it has new ones
        with atomic_write(out / "face_space.npz") as partial:
            space.save(partial)
    print(f"{len(faces)} faces for the networks that read, {len(examples)} of them for those that paint")
    samples = FaceSamples(examples, space)

    def trained(make: Callable[[], TrainingTask], after: TrainingTask | None = None) -> TrainingTask:
        torch.manual_seed(seed)
        task = make()
        if after is not None:
            task.start_from(after.state_dict())
        train_task(task, preset.steps.get(task.name, STEPS[task.name]), out, seed)
        return task

    parser = trained(lambda: ParserTask(faces, space))
    trained(lambda: EmotionTask(faces, emotions))
    trained(lambda: EyelidTask(faces))
    generator = trained(lambda: GeneratorTask(samples, parser.average, resnet))
    trained(lambda: SmallTask(samples, generator.average))
    trained(lambda: DetailTask(examples, space, resnet))
    trained(lambda: SegmenterTask(faces, space))
    trained(lambda: HeadTask(examples, space, resnet), generator)
    trained(lambda: (EmbeddingFuserTask if preset.recogniser_attributes else FuserTask)(samples, resnet), generator)
    if rank() == 0 and (out / "fuser.onnx").exists():
        resting = with_resting_identities(space, out, preset.proxies)
        with atomic_write(out / "face_space.npz") as partial:
            resting.save(partial)
        with Progress() as progress:
            from_generator(out, preset.proxies, progress).save(out / "proxies.npz")


def _paper(faces_folder: Path, out: Path, models: Path | None, preset: PaperPreset, seed: int) -> None:
    if preset.size % 32 or preset.size < 64:
        raise InputError(f"--size must be a multiple of 32 from 64 up, not {preset.size}.")
    vgg = preset.vgg or VGG19.require(models)
    if (faces_folder / CELEBA_PICTURES).is_dir():
        pairs = celeba_pairs(faces_folder)
    else:
        space = FaceSpace.load(SHIPPED_WEIGHTS / "face_space.npz")
        pairs = portrait_pairs(_labelled(faces_folder, out, with_teachers(models, *_FACE_TEACHERS)), space)
    if len(pairs) < 2 * preset.batch:
        raise InputError(f"{faces_folder} has {len(pairs)} faces, and one step takes {2 * preset.batch}.")
    out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(seed)
    train_task(PaperTask(pairs, vgg, preset.size, preset.width, preset.batch), preset.steps, out, seed)


def _labelled(faces_folder: Path, out: Path, models: Path) -> list[Face]:
    out.mkdir(parents=True, exist_ok=True)
    with first_process_first():
        faces = labelled_faces(faces_folder, load_detector("yunet", models), models, out)
    if len(faces) < _FEWEST_FACES:
        raise InputError(f"{faces_folder} has {len(faces)} usable faces; training needs {_FEWEST_FACES} or more.")
    return faces


def with_teachers(models: Path | None, *names: str) -> Path:
    """Returns the models folder, or raises InputError if it lacks one of these files."""
    missing = [name for name in names if models is None or not (models / name).is_file()]
    if missing or models is None:
        raise InputError(
            f"Training labels pictures with other networks. Put in the --models folder: {', '.join(missing)}"
        )
    return models
