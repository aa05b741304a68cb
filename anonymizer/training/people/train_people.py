"""Training the person network on photographs and on the twin's renders."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.training.loop import Export, TrainingTask, optimiser_step
from veilwing.anonymizer.training.people.network import PersonNet
from veilwing.anonymizer.training.people.samples import SIDE, PeopleSamples
from veilwing.anonymizer.training.people.targets import targets_of

_BATCH = 16
_BACKBONE_RATE, _DECODER_RATE = 2e-4, 2e-3
_MISSED_PIXEL_WEIGHT = 2  # a person's pixel that is left out is a leak, and one too many is only a blemish
_LOSS_WEIGHTS = {"people": 1.0, "heads": 1.5, "boxes": 1.5, "facing": 5.0, "mask": 4.0, "joints": 10.0}


class PeopleTask(TrainingTask):
    """Trains the person network. Its ONNX file takes images of any size."""

    name = "people"
    input_shapes = ((3, SIDE, SIDE),)

    def __init__(self, samples: PeopleSamples, backbone: Path) -> None:
        network = PersonNet(backbone)
        super().__init__(network)
        decoder = [*network.laterals.parameters(), *network.merges.parameters(), *network.output.parameters()]
        pretrained = [parameter for parameter in network.stages.parameters() if parameter.requires_grad]
        groups: list[dict[str, Any]] = [{"params": pretrained, "lr": _BACKBONE_RATE}, {"params": decoder}]
        self.optimisers = [torch.optim.AdamW(groups, _DECODER_RATE, betas=(0.9, 0.99), weight_decay=0.02, fused=True)]
        self._samples = samples

    def exports(self) -> list[Export]:
        """The moving average, with a free image size."""
        return [Export(self.name, self.average, self.input_shapes, has_free_size=True)]

    def step(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        """Takes one step on the weighted sum of the losses."""
        samples = [self._samples.draw(rng) for _ in range(_BATCH)]
        values, weights = self.batch([targets_of(sample) for sample in samples])
        images = torch.from_numpy(np.array([sample.pixels[..., :3] for sample in samples]))
        given = self.network(images.to(values.device).permute(0, 3, 1, 2).float())
        given, values, weights = (each.contiguous() for each in (given, values, weights))
        mask_weights = weights[:, maps.MASK] * (1 + (_MISSED_PIXEL_WEIGHT - 1) * values[:, maps.MASK])
        losses = {
            "people": _peak_loss(*(each[:, maps.PERSON_SCORE] for each in (given, values, weights))),
            "heads": _peak_loss(*(each[:, maps.HEAD_SCORE] for each in (given, values, weights))),
            "boxes": _box_loss(given, values, weights, maps.PERSON_BOX)
            + _box_loss(given, values, weights, maps.HEAD_BOX),
            "facing": _mean((given[:, maps.FACING] - values[:, maps.FACING]).square(), weights[:, maps.FACING]),
            "mask": functional.binary_cross_entropy_with_logits(
                given[:, maps.MASK], values[:, maps.MASK], mask_weights
            ),
            "joints": _joint_loss(*(each[:, maps.JOINT_OFFSETS] for each in (given, values, weights))),
        }
        optimiser_step(self.optimisers[0], torch.stack([_LOSS_WEIGHTS[name] * losses[name] for name in losses]).sum())
        return {name: loss.item() for name, loss in losses.items()}


def _mean(errors: Tensor, weights: Tensor) -> Tensor:
    return (errors * weights).sum() / weights.sum().clamp(min=1)


def _peak_loss(logits: Tensor, heat: Tensor, weights: Tensor) -> Tensor:
    """Quality focal loss (Li et al., 2020) for each object. A peak counts twice, or small ones would drown."""
    is_peak = heat > 0.999
    errors = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    errors = errors * (logits.sigmoid() - heat).square() * (1 + is_peak)
    return (errors * weights).sum() / is_peak.sum().clamp(min=1)


def _box_loss(given: Tensor, values: Tensor, weights: Tensor, box: slice) -> Tensor:
    return _mean(
        (given[:, box] - values[:, box]).abs() * given.new_tensor([3, 3, 1, 1])[:, None, None], weights[:, box]
    )


def _joint_loss(given: Tensor, values: Tensor, weights: Tensor) -> Tensor:
    """L1, with the arms and the legs each swapped if that fits better. Doubt would otherwise draw a pair together."""
    is_labelled = weights.amax(dim=1) > 0
    given, values, weights = (
        each.permute(0, 2, 3, 1)[is_labelled].reshape(-1, len(maps.JOINTS), 2) for each in (given, values, weights)
    )
    total = ((given - values).abs() * weights)[:, 0].sum()
    for pair in (maps.ARMS, maps.LEGS):
        errors = [
            ((given[:, pair].roll(by, 1) - values[:, pair]).abs() * weights[:, pair]).sum((1, 2)) for by in (0, 3)
        ]
        total = total + (0.9 * torch.minimum(*errors) + 0.1 * errors[0]).sum()
    return total / weights.sum().clamp(min=1)
