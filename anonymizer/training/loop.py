"""A training loop that shows progress and resumes from its checkpoint. Under `torchrun` it shares the work."""

from __future__ import annotations

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from torch import distributed, nn

from veilwing.core.errors import InputError
from veilwing.core.files import atomic_write

_PROCESS_TIMEOUT = timedelta(
    hours=12
)  # the longest that one process waits for another, which may be labelling the faces
_SAVE_EVERY_S = 120
_WARM_UP_STEPS = 50
_COOL_DOWN_SHARE = 0.4


class Export(NamedTuple):
    """A network to write as `NAME.onnx`. Its input shapes omit the batch axis."""

    name: str
    network: nn.Module
    input_shapes: tuple[tuple[int, ...], ...]
    has_free_size: bool = False  # whether the height and width may vary, in place of the batch size


class TrainingTask(nn.Module, ABC):
    """A network with its optimisers, losses and moving average of weights. Its state dict is the checkpoint."""

    name: str
    input_shapes: tuple[tuple[int, ...], ...]
    optimisers: list[torch.optim.Optimizer]

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = deepcopy(network).eval().requires_grad_(False)

    @abstractmethod
    def step(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        """Trains on one batch, and returns its losses by name."""

    def exports(self) -> list[Export]:
        """Returns the networks to write as ONNX files: by default, the moving average."""
        return [Export(self.name, self.average, self.input_shapes)]

    def start_from(self, source: Mapping[str, torch.Tensor]) -> None:
        """Initialises from another task's state dict, wherever names and shapes agree."""
        own = self.state_dict()
        matching = {name: value for name, value in source.items() if name in own and own[name].shape == value.shape}
        self.load_state_dict(matching, strict=False)

    def batch(self, samples: Sequence[tuple[np.ndarray, ...]]) -> list[torch.Tensor]:
        """Collates samples into one float32 tensor per tuple element, on the task's device."""
        device = next(self.parameters()).device
        tensors = [torch.from_numpy(np.array(column, np.float32)).to(device) for column in zip(*samples)]
        return [t.contiguous(memory_format=torch.channels_last) if t.ndim == 4 else t for t in tensors]


def rank() -> int:
    """Returns this process's rank under `torchrun`, or 0 without it."""
    return distributed.get_rank() if distributed.is_initialized() else 0


@contextmanager
def process_group() -> Iterator[None]:
    """Joins the other processes that `torchrun` has started, if any."""
    if "LOCAL_RANK" not in os.environ:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=_PROCESS_TIMEOUT
    )
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def first_process_first() -> Iterator[None]:
    """Runs the block on rank 0 before the other ranks, which then read what it has stored."""
    if rank() > 0:
        distributed.barrier()
    yield
    if rank() == 0 and distributed.is_initialized():
        distributed.barrier()


def optimiser_step(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    """Takes one optimiser step on `loss`, with gradients averaged over all processes."""
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    optimiser.zero_grad()
    loss.backward(inputs=parameters)
    if distributed.is_initialized():  # DistributedDataParallel cannot follow a network that runs twice in a step
        for gradient in (parameter.grad for parameter in parameters if parameter.grad is not None):
            shared = gradient.contiguous()
            distributed.all_reduce(shared)
            gradient.copy_(shared / distributed.get_world_size())
    optimiser.step()


def train_task(task: TrainingTask, steps: int, out: Path, seed: int) -> None:
    """Trains until `steps` are done in all, writing `NAME.pt` and the ONNX files as it goes."""
    checkpoint = out / f"{task.name}.pt"
    task.to("cuda" if torch.cuda.is_available() else "cpu")
    full_rates = [group["lr"] for group in _parameter_groups(task)]
    done = _restore(task, checkpoint) if checkpoint.exists() else 0
    saved_at = time.monotonic()
    recent: list[dict[str, float]] = []
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[losses]}")
    with Progress(*columns, disable=rank() > 0) as bar:
        bar_id = bar.add_task(task.name, total=steps, completed=done, losses="")
        for number in range(done + 1, steps + 1):
            rate = min(number / _WARM_UP_STEPS, 1, 0.05 + (1 - number / steps) / _COOL_DOWN_SHARE)
            for group, full_rate in zip(_parameter_groups(task), full_rates):
                group["lr"] = rate * full_rate
            # Seeded by the step, so a resumed run sees the batches that an unbroken one would.
            recent.append(task.step(number, np.random.default_rng([seed, number, rank()])))
            _update_average(task.average, task.network, max(0.01, 8 / (number + 8)))
            losses = "  ".join(f"{name} {np.mean([r[name] for r in recent]):.4f}" for name in recent[0])
            bar.update(bar_id, advance=1, losses=losses)
            if number == steps or time.monotonic() - saved_at > _SAVE_EVERY_S:
                if rank() == 0:
                    _save(task, checkpoint, number)
                    bar.console.print(f"{task.name} saved at step {number}: {losses}")
                saved_at, recent = time.monotonic(), []


def _parameter_groups(task: TrainingTask) -> list[dict[str, Any]]:
    return [group for optimiser in task.optimisers for group in optimiser.param_groups]


@torch.no_grad()
def _update_average(average: nn.Module, network: nn.Module, rate: float) -> None:
    for mean, value in zip(average.state_dict().values(), network.state_dict().values()):
        if mean.is_floating_point():
            mean.lerp_(value, rate)


def _restore(task: TrainingTask, path: Path) -> int:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        task.load_state_dict(stored["lesson"])
    except Exception as error:  # a damaged file can raise nearly anything
        raise InputError(
            f"{path} is not a checkpoint of this network at this size. Delete it to start that network afresh, "
            "or name another --out."
        ) from error
    for optimiser, state in zip(task.optimisers, stored["optimisers"]):
        optimiser.load_state_dict(state)
    return int(stored["step"])


def _save(task: TrainingTask, path: Path, step: int) -> None:
    with atomic_write(path) as partial:
        states = [optimiser.state_dict() for optimiser in task.optimisers]
        torch.save({"format": 1, "step": step, "lesson": task.state_dict(), "optimisers": states}, partial)
    for export in task.exports():
        with atomic_write(path.with_name(f"{export.name}.onnx")) as partial:
            names = ["input", "vector"][: len(export.input_shapes)]
            # Opset 17 and IR 8 are the newest that the Xavier's TensorRT reads; only this exporter writes them.
            torch.onnx.export(
                deepcopy(export.network).cpu(),
                tuple(torch.zeros(1, *shape) for shape in export.input_shapes),
                partial,
                input_names=names,
                dynamic_axes={
                    name: {2: "height", 3: "width"} if export.has_free_size else {0: "faces"} for name in names
                },
                opset_version=17,
                dynamo=False,
            )
            onnx.checker.check_model(partial)
