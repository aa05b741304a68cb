"""The looks of a synthetic figure, drawn at random. Colours are BGR from 0 to 255, in ordinary light."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

FABRIC_PX = 96  # the side of a fabric's texture, which spans half the stature
_SKINS = np.array([(178, 198, 232), (140, 168, 214), (104, 138, 186), (70, 96, 140), (48, 62, 92)])
_HAIR = np.array([(22, 20, 20), (28, 32, 42), (36, 48, 72), (50, 76, 112), (96, 140, 176), (150, 150, 152)])
_TROUSERS = np.array([(112, 76, 52), (70, 48, 36), (36, 34, 34), (88, 86, 84), (110, 140, 160), (56, 78, 72)])
_SHOES = np.array([(30, 30, 32), (36, 48, 70), (215, 215, 215), (70, 66, 62)])
# A stream gives the camera's pose, and with that a person's height in metres. A still does not, and there a figure
# that fills the person's box keeps their labels valid.
_SIZES, _SIZES_IN_STILL = (0.84, 1.05), (0.9, 1.04)


@dataclass(frozen=True, eq=False)
class Outfit:
    """One figure's build, skin, hair and clothes."""

    size: float  # relative to the person's own stature, which it therefore blurs
    girth: float
    skin: np.ndarray
    hair: np.ndarray
    hair_length: float  # below the middle of the head, in head heights
    top: np.ndarray  # a (FABRIC_PX, FABRIC_PX, 3) texture, as is
    trousers: np.ndarray
    shirt: np.ndarray | None  # the colour that shows under an open jacket
    shoes: np.ndarray
    sleeves: float  # how far down the arm they reach, from 0 at the shoulder to 2 at the wrist
    legs: float  # likewise for the trousers

    @property
    def size_in_still(self) -> float:
        """Like `size`, within a narrower range."""
        return float(np.interp(self.size, _SIZES, _SIZES_IN_STILL))


@lru_cache(128)
def outfit_of(seed: int) -> Outfit:
    """The outfit of the track with this seed. It is cached: do not modify it."""
    rng = np.random.default_rng([seed, 1])
    lightness, has_jacket = rng.uniform(0, len(_SKINS) - 1), rng.random() < 0.4
    skin = np.array([np.interp(lightness, range(len(_SKINS)), channel) for channel in _SKINS.T])
    return Outfit(
        size=rng.uniform(*_SIZES),
        girth=rng.uniform(0.95, 1.15),
        skin=skin,
        hair=_HAIR[rng.integers(2 if lightness > 2 else len(_HAIR))] * rng.uniform(0.85, 1.15),
        hair_length=rng.choice([0.1, 0.1, 0.2, 0.55, 0.95]),
        top=_fabric(_cloth_colour(rng), not has_jacket and rng.random() < 0.4, rng),
        trousers=_fabric(_TROUSERS[rng.integers(len(_TROUSERS))] * rng.uniform(0.8, 1.25), False, rng),
        shirt=_cloth_colour(rng) if has_jacket else None,
        shoes=_SHOES[rng.integers(len(_SHOES))].astype(float),
        sleeves=1.95 if has_jacket else rng.choice([0.6, 0.6, 1.3, 1.95]),
        legs=rng.choice([2, 2, 2, 2, 0.9]),
    )


def _cloth_colour(rng: np.random.Generator) -> np.ndarray:
    hue, saturation, value = rng.uniform(0, 360), 0.65 * rng.random() ** 1.5, rng.uniform(0.2, 0.85)
    return 255 * cv2.cvtColor(np.array([[(hue, saturation, value)]], np.float32), cv2.COLOR_HSV2BGR)[0, 0]


def _fabric(colour: np.ndarray, is_patterned: bool, rng: np.random.Generator) -> np.ndarray:
    """Cloth with folds that run mostly across it, and perhaps stripes or a check."""
    noise = rng.standard_normal((2, FABRIC_PX, FABRIC_PX)).astype(np.float32)
    creases, drape = (
        cv2.GaussianBlur(each, (0, 0), across, sigmaY=down) for each, across, down in zip(noise, (4, 2), (2, 7))
    )
    folds = 1 + 0.11 * (np.minimum(np.abs(creases) / creases.std(), 0.8) - 0.6) + 0.07 * drape / drape.std()
    cloth = np.broadcast_to(colour, (FABRIC_PX, FABRIC_PX, 3))
    if is_patterned:
        bands = (np.sin(np.arange(FABRIC_PX) * rng.uniform(0.5, 1)) > 0.3).astype(np.float32)
        share = (bands[:, None] + bands * (rng.random() < 0.5))[..., None] * 0.35
        cloth = cloth + share * (_cloth_colour(rng) - cloth)
    return (cloth * folds[..., None] + 12 * (folds[..., None] - 1)).astype(np.float32)
