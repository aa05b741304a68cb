"""Distilling Mini-Xception's features and scores into a network of our own."""

from __future__ import annotations

import cv2
import numpy as np
import torch

from anonymizer.crop import Crop
from anonymizer.emotion import SIZE, EmotionNet, emotion_crop, emotion_input
from anonymizer.landmarks import five_points
from anonymizer.training import losses
from anonymizer.training.augment import damaged, relit
from anonymizer.training.faces import Face
from anonymizer.training.loop import Lesson, descend
from anonymizer.training.networks import EmotionStudent

_BATCH = 32


class EmotionLesson(Lesson):
    name = "emotion"
    input_shapes = ((1, SIZE, SIZE),)

    def __init__(self, faces: list[Face], teacher: EmotionNet) -> None:
        super().__init__(EmotionStudent())
        self.optimisers = [torch.optim.AdamW(self.network.parameters(), 3e-3, weight_decay=0.05)]
        self._faces, self._teacher = faces, teacher

    def step(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        patches, features, scores = self.batch([self._sample(rng) for _ in range(_BATCH)])
        our_features, our_scores = self.network(patches)
        misses = losses.distance(our_features, features), losses.distance(our_scores, scores)
        descend(self.optimisers[0], 2 * misses[0] + misses[1])
        return {"features": misses[0].item(), "scores": misses[1].item()}

    def _sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        patch = self._patch(rng)
        if rng.random() < 0.4:  # two faces in one, since a few thousand are soon learnt by heart
            share = rng.uniform(0.5, 1)
            patch = cv2.addWeighted(patch, share, self._patch(rng), 1 - share, 0)
        emotion = self._teacher.of_patch(patch)
        seen = damaged(patch, rng) if rng.random() < 0.3 else relit(patch, rng, 1)
        return emotion_input(seen), emotion.features, emotion.scores - emotion.scores.mean()

    def _patch(self, rng: np.random.Generator) -> np.ndarray:
        face = self._faces[rng.integers(len(self._faces))]
        usual = emotion_crop(five_points(face.landmarks))
        centre = usual.centre + rng.normal(0, 0.015, 2) * usual.side
        patch = Crop(centre, usual.side * rng.uniform(0.93, 1.07), SIZE, usual.roll + rng.normal(0, 0.05)).cut(
            face.image
        )
        return np.ascontiguousarray(patch[:, :: rng.choice([-1, 1])])
