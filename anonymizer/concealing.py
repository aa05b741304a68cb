"""Applying a method to the images of one stream."""

from __future__ import annotations

from collections import defaultdict
from typing import Sequence

import numpy as np

from veilwing.anonymizer.body.person import Person
from veilwing.anonymizer.figures.background import BackgroundMemory
from veilwing.anonymizer.figures.recent_figures import RecentFigures
from veilwing.anonymizer.methods.covered_image import CoveredImage
from veilwing.anonymizer.methods.face_replacer import FaceReplacer
from veilwing.anonymizer.methods.factory import Method
from veilwing.anonymizer.methods.recent_paintings import RecentPaintings
from veilwing.anonymizer.methods.whole_person import WholePerson
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face


class StreamConcealer:
    """A method, with what it remembers of each eye: the background behind people, and recent faces and figures."""

    def __init__(self, method: Method) -> None:
        self._method, self.replaces_people = method, isinstance(method, WholePerson)
        self._backgrounds: dict[int, BackgroundMemory] = defaultdict(BackgroundMemory)
        self._recent: dict[int, RecentPaintings] = defaultdict(RecentPaintings)
        self._figures: dict[int, RecentFigures] = defaultdict(RecentFigures)

    def forget(self) -> None:
        """Drops the backgrounds, as after a shot cut."""
        self._backgrounds.clear()

    def cover(
        self,
        eye: int,
        image: np.ndarray,
        faces: Sequence[Face],
        people: Sequence[Person],
        budget: TimeBudget | None = None,
    ) -> CoveredImage:
        """Covers these faces or people in a copy of one eye's next image."""
        if isinstance(self._method, WholePerson):
            return self._method.cover(image, faces, budget, people, self._backgrounds[eye], self._figures[eye])
        if isinstance(self._method, FaceReplacer):
            return self._method.cover(image, faces, budget, self._recent[eye])
        return CoveredImage(self._method.conceal(image, faces, budget))
