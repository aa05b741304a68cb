"""An even sample of each person's sightings, in flat memory."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

Item = TypeVar("Item")


class Reservoir(Generic[Item]):
    """Reservoir sampling (Vitter, 1985): each item of a person is as likely to be among the `size` that are kept."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self._size, self._rng = size, rng
        self._kept: dict[int, dict[int, Item]] = defaultdict(dict)
        self._offered: Counter[int] = Counter()

    def offer(self, person: int, item: Item) -> Item | None:
        """Returns the item that is now left out: this one, one that it replaces, or None while there is room."""
        earlier = self._offered[person]
        self._offered[person] += 1
        slot = earlier if earlier < self._size else int(self._rng.integers(earlier + 1))
        if slot >= self._size:
            return item
        replaced = self._kept[person].get(slot)
        self._kept[person][slot] = item
        return replaced

    def __iter__(self) -> Iterator[Item]:
        return (item for kept in self._kept.values() for item in kept.values())
