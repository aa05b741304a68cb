"""Pictures with their people labelled, and the folder that stores them for training."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from veilwing.anonymizer.body.maps import JOINTS
from veilwing.core.files import atomic_write

UNSURE = 255  # in a map of owners: there may be a person, so no loss applies


@dataclass(frozen=True, eq=False)
class PeopleLabels:
    """The labels of one picture's n people, in pixels. NaN stands for what is not known."""

    has_mask: np.ndarray  # (n,): if not, the person owns their whole box
    heads: np.ndarray  # (n, 4) boxes, with hair and headwear
    facings: np.ndarray  # (n, 2), as the network's FACING
    joints: np.ndarray  # (n, JOINTS, 2)
    centres: np.ndarray  # (n, 2), and
    sizes: np.ndarray  # (n,) the longer side of each person's box, by which samples are placed and scaled

    @staticmethod
    def unknown(boxes: np.ndarray) -> PeopleLabels:
        """Labels for people of whom only the (n, 4) boxes are known. Fill in the rest in place."""
        heads, facings, joints = (np.full((len(boxes), *shape), np.nan) for shape in ((4,), (2,), (len(JOINTS), 2)))
        return PeopleLabels(
            np.zeros(len(boxes), bool),
            heads,
            facings,
            joints,
            (boxes[:, :2] + boxes[:, 2:]) / 2,
            (boxes[:, 2:] - boxes[:, :2]).max(axis=1),
        )


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    """A stored picture. Its pixels stay on disk, so a training set need not fit in memory."""

    path: Path
    people: PeopleLabels

    @staticmethod
    def load(stem: Path) -> LabelledPicture:
        """Reads the labels that `store` wrote."""
        with np.load(stem.with_suffix(".npz")) as stored:
            return LabelledPicture(stem.with_suffix(".npy"), PeopleLabels(**stored))

    def pixels(self) -> np.ndarray:
        """The (height, width, 4) BGR image, with each pixel's owner: 0, one more than a person's index, or UNSURE."""
        return np.load(self.path, mmap_mode="r")


def is_stored(stem: Path) -> bool:
    """Whether `store` has finished writing this picture."""
    return stem.with_suffix(".npz").exists()


def store(stem: Path, image: np.ndarray, owners: np.ndarray, people: PeopleLabels) -> None:
    """Writes a labelled picture as two files."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    np.save(stem.with_suffix(".npy"), np.dstack([image, owners]))
    with atomic_write(stem.with_suffix(".npz")) as partial:
        np.savez(partial, **{field.name: getattr(people, field.name) for field in fields(people)})
