"""Making clean portraits look like camera footage."""

from __future__ import annotations

import cv2
import numpy as np


def random_exposure(patch: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    """Applies a random exposure and white balance."""
    gain = np.exp(strength * (rng.normal(-0.08, 0.2) + rng.normal(0, 0.05, 3)))
    return cv2.transform(patch, np.diag(gain))


def random_colour_grade(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Randomly changes the saturation, down to grey, and lifts the blacks."""
    saturation = rng.uniform(-0.15, 1.25) if rng.random() < 0.4 else 1
    haze = rng.uniform(0, 0.4) if rng.random() < 0.2 else 0
    mixing = np.full((3, 3), 1 / 3) + max(saturation, 0) * (np.eye(3) - 1 / 3)
    return cv2.transform(patch, np.column_stack([(1 - haze) * mixing, np.full(3, 150 * haze)]))


def low_resolution(patch: np.ndarray, share: float) -> np.ndarray:
    """Simulates low resolution by downsampling a square patch by the factor `share` and upsampling it again."""
    small = cv2.resize(patch, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, patch.shape[:2], interpolation=cv2.INTER_LINEAR)


def random_degradation(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Changes the exposure, and randomly adds occlusion, truncation, greyscale, blur, noise and low resolution."""
    size = len(patch)
    patch = random_exposure(patch, rng, 1.6)
    if rng.random() < 0.25:
        centre, axes = rng.uniform(0, size, 2), rng.uniform(0.05, 0.5, 2) * size
        cv2.ellipse(patch, (tuple(centre), tuple(axes), rng.uniform(0, 180)), rng.uniform(0, 230, 3).tolist(), -1)
    if rng.random() < 0.12:
        turns, cut = int(rng.integers(4)), rng.integers(1, size * 4 // 10)
        edge = np.rot90(patch, turns)
        edge[:cut] = edge[cut]
    if rng.random() < 0.1:
        patch = cv2.transform(patch, np.full((3, 3), 1 / 3))
    if rng.random() < 0.15:
        patch = cv2.blur(patch, tuple(rng.permutation([1, rng.choice([3, 5])]).tolist()))
    if rng.random() < 0.5:
        noise = rng.standard_normal(patch.shape, np.float32) * rng.uniform(1, 9)
        patch = (patch + noise).clip(0, 255).astype(np.uint8)
    return low_resolution(patch, rng.uniform(0.3, 1)) if rng.random() < 0.55 else patch


def with_plain_background(patch: np.ndarray, person: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Replaces the background with a plain one. Portraits seldom have one, and it reveals any halo around a cheek."""
    corners = rng.uniform(60, 270) + rng.normal(0, 10, 3) + rng.normal(0, 12, (2, 2, 1))
    wall = cv2.resize(corners.clip(0, 255), patch.shape[1::-1])
    share = ((person / 255 - 0.55) / 0.3).clip(0, 1)[..., None]
    return (share * patch + (1 - share) * wall).round().astype(np.uint8)


def random_clutter(size: int, rng: np.random.Generator) -> np.ndarray:
    """Returns a square BGR background of tiles, boxes, discs and lines in muted colours."""
    clutter = cv2.resize(_muted_colours(9, rng).reshape(3, 3, 3), (size, size))
    for _ in range(rng.integers(4)):
        left, top = rng.integers(-size // 2, size, 2).clip(0)
        area = clutter[top : top + rng.integers(size // 4, size), left : left + rng.integers(size // 4, size)]
        area[:] = _random_tiles(size, rng)[: area.shape[0], : area.shape[1]]
    for colour in _muted_colours(int(rng.integers(40)), rng).tolist():
        start = rng.integers(0, size, 2)
        end, shape = (start + rng.normal(0, size / 4, 2)).astype(int).tolist(), rng.integers(4)
        if shape == 0:
            cv2.circle(clutter, start.tolist(), int(rng.integers(2, size // 6)), colour, -1)
        elif shape == 1:
            cv2.line(clutter, start.tolist(), end, colour, int(rng.integers(1, 4)))
        else:
            cv2.rectangle(clutter, start.tolist(), end, colour, -1)
    texture = rng.normal(0, rng.uniform(0, 14), (*rng.integers(8, size, 2), 1)).astype(np.float32)
    clutter = cv2.GaussianBlur(clutter, (0, 0), rng.uniform(0.4, 2)) + cv2.resize(texture, (size, size))[..., None]
    return clutter.clip(0, 255).astype(np.uint8)


def _random_tiles(size: int, rng: np.random.Generator) -> np.ndarray:
    """A tilted grid of cells of any shape, in a few colours, like bricks, books, blinds or print."""
    cell, palette = np.exp(rng.uniform(0.5, 3, 2)), _muted_colours(int(rng.integers(2, 7)), rng)
    cells = palette[rng.integers(len(palette), size=(48, 48))] * rng.uniform(0.85, 1.15, (48, 48, 1)).astype(np.float32)
    matrix = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 10), 1) * (*cell, 1)
    return cv2.warpAffine(cells, matrix, (size, size), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_WRAP)


def _muted_colours(count: int, rng: np.random.Generator) -> np.ndarray:
    warmth = rng.normal(0.1, 0.2, (count, 1)) * (-1, 0, 1) + rng.normal(0, 0.1, (count, 3))
    return (rng.uniform(15, 240, (count, 1)) * np.exp(warmth)).astype(np.float32)


def to_network_range(patch: np.ndarray) -> np.ndarray:
    """Converts an (H, W, 3) image from 0 to 255 to (3, H, W) from -1 to 1."""
    return patch.transpose(2, 0, 1) / np.float32(127.5) - 1
