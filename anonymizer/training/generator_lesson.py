"""Teaching the generator to rebuild a covered face from its labels, tone and identity."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
import torch

from anonymizer.cover import covered
from anonymizer.crop import Crop
from anonymizer.draft import CHANNELS, SIZE, face_crop, face_region, generator_input
from anonymizer.face_space import IDENTITY_SIZE, FaceSpace
from anonymizer.record import Tone
from anonymizer.training.augment import graded, relit, shrunk
from anonymizer.training.critic import Adversaries, Features
from anonymizer.training.fit_space import Example
from anonymizer.training.loop import Lesson, descend
from anonymizer.training.networks import GeneratorNet

_BATCH = 8
_ADVERSARIES_FROM_STEP = 400
_ADVERSARIAL_WEIGHT = 0.06


class GeneratorLesson(Lesson):
    name = "generator"
    input_shape = (CHANNELS, SIZE, SIZE)

    def __init__(self, examples: list[Example], space: FaceSpace, resnet: Path) -> None:
        super().__init__(GeneratorNet())
        self.features = Features(resnet)
        self.adversaries = Adversaries()
        self.optimisers = [
            torch.optim.Adam(self.network.parameters(), 1e-3, betas=(0.5, 0.99)),
            torch.optim.Adam(self.adversaries.parameters(), 1e-3, betas=(0.0, 0.99)),
        ]
        self._examples, self._space = examples, space
        # Rare skin tones and turned heads are drawn more often.
        lightness = np.array([example.tone.lightness // 3 for example in examples])
        turns = np.array([space.read(example.face.landmarks)[0].turn_deg for example in examples])
        self._odds = np.bincount(lightness)[lightness] ** -0.5 * (1 + (turns / 35) ** 2)

    def step(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        chosen = rng.choice(len(self._examples), _BATCH, p=self._odds / self._odds.sum())
        given, real, share = self.batch([self._sample(self._examples[i], rng) for i in chosen])
        made = torch.lerp(real, self.network(given), share)
        made_features, real_features = self.features(made), self.features(real)
        pixels = (made - real).abs().sum() / (3 * share.sum())
        looks = _mean([(a - b).abs().mean() / b.abs().mean() for a, b in zip(made_features, real_features)])
        loss, judged = pixels + 2 * looks, torch.zeros(())
        if number >= _ADVERSARIES_FROM_STEP:
            both = [torch.cat([a.detach(), b]) for a, b in zip(made_features, real_features)]
            verdicts = [scores.chunk(2) for scores in self.adversaries(both)]
            judged = _mean([(1 + fake).relu().mean() + (1 - true).relu().mean() for fake, true in verdicts])
            descend(self.optimisers[1], judged)
            loss -= _ADVERSARIAL_WEIGHT * _mean([scores.mean() for scores in self.adversaries(made_features)])
        descend(self.optimisers[0], loss)
        return {"pixels": pixels.item(), "features": looks.item(), "adversaries": judged.item()}

    def _sample(self, example: Example, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The input, the picture that it should give, and how much of each pixel is the generator's."""
        space = self._space
        face = example.face.flipped() if rng.random() < 0.5 else example.face
        pose, expression = space.read(face.landmarks)
        usual = face_crop(pose)
        crop = Crop(
            usual.centre + rng.normal(0, 0.01, 2) * usual.side, usual.side * rng.uniform(0.96, 1.04), SIZE, usual.roll
        )
        real, landmarks = graded(relit(crop.cut(face.image), rng, 0.8), rng), crop.to_crop(face.landmarks)
        # In use the region also holds another face's outline, a little off, so it does here too.
        other = space.landmarks(pose, expression, space.identity(int(rng.integers(2**63))))
        other += rng.normal(0, 0.015, 3) * pose.face_width_px
        region = crop.to_crop(face_region(pose, face.landmarks, other))
        seen = shrunk(real, rng.uniform(0.35, 1)) if rng.random() < 0.4 else real
        # A tone that is now and then a step off teaches the generator to match the neck and ears.
        tone = Tone(*(Tone.of(real, landmarks).steps + rng.normal(0, (0.4, 0.55, 0.55, 0.3)).round().astype(int)))
        texture = space.texture(expression, tone, example.identity + rng.normal(0, 0.1, IDENTITY_SIZE))
        given = generator_input(space, covered(seen, [region]), region, landmarks, texture, tone)
        share = np.maximum(given[3], 2 * cv2.GaussianBlur(given[3], (0, 0), 1.2)).clip(0, 1)
        return given, real.transpose(2, 0, 1) / 127.5 - 1, share[None]


def _mean(losses: list[torch.Tensor]) -> torch.Tensor:
    return torch.stack(losses).mean()
