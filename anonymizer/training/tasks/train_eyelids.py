"""Training the classifier of closed eyes. Portraits seldom have any, so their lids are closed by a warp."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch.nn import functional

from veilwing.anonymizer.face.eyelids import SIZE, eye_crops, eye_input, with_closed_eyes
from veilwing.anonymizer.face.landmarks import EYES
from veilwing.anonymizer.training.data.augment import low_resolution, random_exposure
from veilwing.anonymizer.training.data.labelled_faces import Face
from veilwing.anonymizer.training.loop import TrainingTask, optimiser_step
from veilwing.anonymizer.training.networks import eyelid_net

_BATCH = 32
_LARGE = 2 * SIZE


class EyelidTask(TrainingTask):
    """Trains on open, narrowed and closed eyes. Narrowed ones count as open."""

    name = "eyelids"
    input_shapes = ((1, SIZE, SIZE),)

    def __init__(self, faces: list[Face]) -> None:
        super().__init__(eyelid_net())
        self.optimisers = [torch.optim.AdamW(self.network.parameters(), 3e-3, weight_decay=0.05)]
        self._faces = faces

    def step(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        """Takes one step on the cross-entropy."""
        samples = [_sample(self._faces[rng.integers(len(self._faces))], rng, each % 2 == 0) for each in range(_BATCH)]
        patches, is_closed = self.batch(samples)
        loss = functional.binary_cross_entropy_with_logits(self.network(patches)[:, 0], is_closed)
        optimiser_step(self.optimisers[0], loss)
        return {"closed": loss.item()}


def _sample(face: Face, rng: np.random.Generator, is_closed: bool) -> tuple[np.ndarray, ...]:
    side = int(rng.integers(2))
    usual = eye_crops(face.landmarks)[side]
    crop = replace(usual, side=1.4 * usual.side, size=_LARGE)
    patch, landmarks = crop.cut(face.image), crop.to_crop(face.landmarks)
    landmarks[EYES[1 - side]] = 0  # which leaves the other eye out
    squeeze = 1.0
    if is_closed:
        patch = with_closed_eyes(patch, landmarks, rng.uniform(0.5, 1.1), rng.uniform(0.25, 0.85))
    if rng.random() < 0.5:
        squeeze = rng.uniform(0.55, 1)  # as a smile narrows the eyes
    matrix = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 6), 1.4 * np.exp(rng.normal(0, 0.1)))[:, :2]
    matrix = matrix * (rng.choice([-1, 1]), squeeze)
    shift = _LARGE / 2 * (1 - matrix.sum(axis=1)) + rng.normal(0, 0.05 * _LARGE, 2)
    patch = cv2.warpAffine(patch, np.column_stack([matrix, shift]), (_LARGE, _LARGE), borderMode=cv2.BORDER_REPLICATE)
    patch = low_resolution(random_exposure(patch, rng, 1.6), rng.uniform(0.25, 0.8))
    noise = rng.normal(0, rng.uniform(0, 4), (SIZE, SIZE, 1))
    patch = (cv2.resize(patch, (SIZE, SIZE), interpolation=cv2.INTER_AREA) + noise).clip(0, 255).astype(np.uint8)
    return eye_input(patch), np.array(is_closed)
