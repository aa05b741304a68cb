"""The two networks of the `head` region: one labels a head, and one paints hair, ears and neck from the labels."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from veilwing.anonymizer.face.face_space import FaceSpace
from veilwing.anonymizer.face.head import SEGMENTER_SIZE, SIZE, head_crop, head_region, segmenter_input
from veilwing.anonymizer.face.head_synthesis import CHANNELS, hair_crop, head_input
from veilwing.anonymizer.imaging.cover import covered
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import CLASSES, hull, polygon_mask
from veilwing.anonymizer.training import losses
from veilwing.anonymizer.training.data.augment import (
    low_resolution,
    random_clutter,
    random_colour_grade,
    random_exposure,
    to_network_range,
    with_plain_background,
)
from veilwing.anonymizer.training.data.face_samples import painted_share
from veilwing.anonymizer.training.data.head_labels import extended_labels, head_labels, is_outside
from veilwing.anonymizer.training.data.labelled_faces import Face
from veilwing.anonymizer.training.discriminators import Discriminators
from veilwing.anonymizer.training.fit_space import Example
from veilwing.anonymizer.training.loop import TrainingTask, optimiser_step
from veilwing.anonymizer.training.networks import Painter, UNet

_BATCH = 8
_EARS, _HAIR, _NECK = (CLASSES.index(name) for name in ("ears", "hair", "neck"))
_LEAST_HAIR_SHARE = 0.8


class SegmenterTask(TrainingTask):
    """Trains the head segmentation network on model-labelled portraits."""

    name = "segmenter"
    input_shapes = ((3, SEGMENTER_SIZE, SEGMENTER_SIZE),)

    def __init__(self, faces: list[Face], space: FaceSpace) -> None:
        super().__init__(UNet(3, len(CLASSES), widths=(16, 24, 40, 64)))
        self.optimisers = [torch.optim.AdamW(self.network.parameters(), 4e-3)]
        self._faces, self._space = faces, space

    def step(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        """Takes one step on the per-pixel cross-entropy."""
        patches, labels = self.batch([self._sample(rng) for _ in range(_BATCH)])
        loss = functional.cross_entropy(self.network(patches), labels.long())
        optimiser_step(self.optimisers[0], loss)
        return {"labels": loss.item()}

    def _sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Portraits are cropped closely. Hair that reaches their border is continued, to stand for long hair."""
        face = self._faces[rng.integers(len(self._faces))]
        face = face.flipped() if rng.random() < 0.5 else face
        pose = self._space.read(face.landmarks)[0]
        crop = _jittered(head_crop(pose, SEGMENTER_SIZE), rng, 0.12)
        image, labels, outside = crop.cut(face.image), extended_labels(face, pose, crop), is_outside(face, crop)
        across, down = np.ogrid[-1 : 1 : SEGMENTER_SIZE * 1j, -1 : 1 : SEGMENTER_SIZE * 1j][::-1]
        reach = np.where(down < 0, rng.uniform(0.6, 1), rng.uniform(0.7, 1.6))
        is_past_hair = outside & (labels > 0) & (np.hypot(across / rng.uniform(0.5, 0.8), down / reach) > 1)
        labels[is_past_hair] = 0
        kept = (crop.cut(face.masks)[..., 0] / np.float32(255) - 0.4).clip(0, 0.3) / 0.3
        kept = np.maximum(kept, (labels > 0) | ~outside if rng.random() < 0.3 else labels > 0)
        kept = cv2.blur(kept * ~is_past_hair, (3, 3))
        image = cv2.blendLinear(image, random_clutter(SEGMENTER_SIZE, rng), kept, 1 - kept)
        if rng.random() < 0.3 and (labels == _HAIR).any():
            _add_tresses(image, labels, rng)
        image = random_colour_grade(random_exposure(image, rng, 1), rng)
        return segmenter_input(low_resolution(image, rng.uniform(0.35, 1))), labels


class HeadTask(TrainingTask):
    """Trains the generator of hair, ears and neck to reconstruct heads from their labels."""

    name = "head"
    input_shapes = ((CHANNELS, SIZE, SIZE),)

    def __init__(self, examples: list[Example], space: FaceSpace, resnet: Path) -> None:
        super().__init__(Painter(CHANNELS))
        self.critic = Discriminators(resnet, parts=4)
        self.optimisers = [torch.optim.Adam(self.network.parameters(), 1e-3, betas=(0.5, 0.99)), self.critic.optimiser]
        self._faces = [each.face for each in examples if _shows_hair(each.face, space)] or [examples[0].face]
        weights = np.array([1 + min(space.read(face.landmarks)[0].turn_deg / 20, 2) ** 2 for face in self._faces])
        self._space, self._probabilities = space, weights / weights.sum()  # turned heads are rare

    def step(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        """Takes one step on the L1, perceptual and adversarial losses outside the face."""
        given, real, share = self.batch([self._sample(rng) for _ in range(_BATCH)])
        generated = torch.lerp(real, self.network(given), share)
        pixels = losses.distance_within(generated, real, share)
        critic_loss, logged = self.critic.review(
            generated, real, torch.cat([share, share * given[:, 5:]], dim=1), number
        )
        optimiser_step(self.optimisers[0], pixels + critic_loss)
        return {"pixels": pixels.item(), **logged}

    def _sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        face = self._faces[rng.choice(len(self._faces), p=self._probabilities)]
        face = face.flipped() if rng.random() < 0.5 else face
        pose = self._space.read(face.landmarks)[0]
        crop = _jittered(hair_crop(pose), rng, 0.05)
        image, labels = crop.cut(face.image), extended_labels(face, pose, crop)
        if rng.random() < 0.5:
            image = with_plain_background(image, crop.cut(face.masks)[..., 0], rng)
        image, mesh = random_exposure(image, rng, 1), polygon_mask(hull(crop.to_crop(face.landmarks)), image.shape)
        skin = np.median(image[mesh > 0], axis=0) / 255
        hair = image[labels == _HAIR].mean(axis=0) / 255 if (labels == _HAIR).any() else skin
        # The labels that it gets in use are drawn, and have smooth outlines.
        parts = np.dstack([(labels > 0) & (labels < _EARS), labels == _EARS, labels == _HAIR, labels == _NECK])
        parts = cv2.GaussianBlur(parts.astype(np.float32), (0, 0), 1.5)
        parts = (parts == parts.max(axis=2, keepdims=True)) & (parts.sum(axis=2, keepdims=True) > 0.5)
        given = head_input(covered(image, [head_region(labels)]), parts.astype(np.float32), skin, hair)
        # The face is the other generator's to paint.
        beside_face = 1 - cv2.GaussianBlur(cv2.erode(mesh, np.ones((3, 3))).astype(np.float32), (0, 0), 1)
        return given, to_network_range(image), painted_share(given[3]) * ~is_outside(face, crop) * beside_face


def _shows_hair(face: Face, space: FaceSpace) -> bool:
    """False where much of what is on the head is not hair to the teacher, as with a hat or a hood."""
    pose = space.read(face.landmarks)[0]
    crop = replace(hair_crop(pose), size=SIZE // 2)
    on_head = head_labels(face, pose, crop) == _HAIR
    return bool(on_head.any() and (crop.cut(face.masks)[on_head, 1] > 100).mean() > _LEAST_HAIR_SHARE)


def _add_tresses(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
    """Draws a ponytail or loose strands in the colours of the hair, in place. Few portraits are wide enough for one."""
    hair = np.argwhere(labels == _HAIR)
    colours, layer = image[labels == _HAIR], np.zeros((*labels.shape, 4), np.uint8)
    mean, steps = colours.mean(axis=0), np.linspace(0, 1, 8)[:, None]
    for _ in range(rng.integers(1, 4)):
        root = hair[rng.integers(len(hair))][::-1]
        outward, width = np.sign(root[0] - len(labels) / 2) * rng.uniform(0, 35), rng.uniform(1, 11)
        path = root + np.sqrt(steps) * (outward, 0) + steps**1.5 * (rng.normal(0, 10), rng.uniform(-15, 110))
        for _ in range(int(width**1.6) + 1):
            strand = path + rng.uniform(-width, width) * (1 - 0.5 * steps) * (1, 0.4) + rng.normal(0, 1, (8, 2))
            colour = (mean + colours[rng.integers(len(colours))]) / 2
            cv2.polylines(layer, [strand.astype(np.int32)], False, [*colour, 255], int(rng.integers(1, 4)))
    drawn = (layer[..., 3] > 0) & (labels == 0)
    image[drawn], labels[drawn] = layer[drawn, :3], _HAIR


def _jittered(crop: Crop, rng: np.random.Generator, spread: float) -> Crop:
    centre, side = crop.centre + rng.normal(0, spread / 6, 2) * crop.side, crop.side * np.exp(rng.normal(0, spread))
    return Crop(centre, side, crop.size, crop.roll + rng.normal(0, spread))
