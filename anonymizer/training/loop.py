"""A training loop that shows progress, and resumes from its checkpoint."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import torch
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from torch import nn

from veilwing_core.files import written_whole

_SAVE_EVERY_S = 120
_WARM_UP_STEPS = 50
_COOL_DOWN_SHARE = 0.4


class Lesson(nn.Module, ABC):
    """A network with all that trains it. Its state is what a checkpoint holds."""

    name: str
    input_shape: tuple[int, int, int]
    optimisers: list[torch.optim.Optimizer]

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = deepcopy(network).eval().requires_grad_(False)

    @abstractmethod
    def step(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        """Learns from one batch, and returns its losses."""

    def batch(self, samples: list[tuple[np.ndarray, ...]]) -> list[torch.Tensor]:
        device = next(self.parameters()).device
        tensors = [torch.from_numpy(np.array(column, np.float32)).to(device) for column in zip(*samples)]
        return [t.contiguous(memory_format=torch.channels_last) if t.ndim == 4 else t for t in tensors]


def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward(inputs=[p for group in optimiser.param_groups for p in group["params"]])
    optimiser.step()


def teach(lesson: Lesson, steps: int, out: Path, seed: int) -> None:
    """Trains until `steps` are done in all, writing `NAME.pt` and `NAME.onnx` as it goes."""
    checkpoint = out / f"{lesson.name}.pt"
    lesson.to("cuda" if torch.cuda.is_available() else "cpu")
    done = _restore(lesson, checkpoint) if checkpoint.exists() else 0
    saved_at = time.monotonic()
    recent: list[dict[str, float]] = []
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[losses]}")) as bar:
        task = bar.add_task(lesson.name, total=steps, completed=done, losses="")
        for number in range(done + 1, steps + 1):
            rate = min(number / _WARM_UP_STEPS, 1, 0.05 + (1 - number / steps) / _COOL_DOWN_SHARE)
            for optimiser in lesson.optimisers:
                optimiser.param_groups[0]["lr"] = rate * optimiser.defaults["lr"]
            # Seeded by the step, so a resumed run sees the batches that an unbroken one would.
            recent.append(lesson.step(number, np.random.default_rng([seed, number])))
            _follow(lesson.average, lesson.network, max(0.01, 8 / (number + 8)))
            losses = "  ".join(f"{name} {np.mean([r[name] for r in recent]):.4f}" for name in recent[0])
            bar.update(task, advance=1, losses=losses)
            if number == steps or time.monotonic() - saved_at > _SAVE_EVERY_S:
                _save(lesson, checkpoint, number)
                bar.console.print(f"{lesson.name} saved at step {number}: {losses}")
                saved_at, recent = time.monotonic(), []


@torch.no_grad()
def _follow(average: nn.Module, network: nn.Module, rate: float) -> None:
    for mean, value in zip(average.state_dict().values(), network.state_dict().values()):
        if mean.is_floating_point():
            mean.lerp_(value, rate)


def _restore(lesson: Lesson, path: Path) -> int:
    stored = torch.load(path, map_location="cpu", weights_only=True)
    lesson.load_state_dict(stored["lesson"])
    for optimiser, state in zip(lesson.optimisers, stored["optimisers"]):
        optimiser.load_state_dict(state)
    return int(stored["step"])


def _save(lesson: Lesson, path: Path, step: int) -> None:
    with written_whole(path) as partial:
        states = [optimiser.state_dict() for optimiser in lesson.optimisers]
        torch.save({"format": 1, "step": step, "lesson": lesson.state_dict(), "optimisers": states}, partial)
    with written_whole(path.with_suffix(".onnx")) as partial:
        # Opset 17 and IR 8 are the newest that the Xavier's TensorRT reads; only this exporter writes them.
        torch.onnx.export(
            deepcopy(lesson.average).cpu(),
            (torch.zeros(1, *lesson.input_shape),),
            partial,
            input_names=["input"],
            dynamic_axes={"input": {0: "faces"}},
            opset_version=17,
            dynamo=False,
        )
        onnx.checker.check_model(partial)
