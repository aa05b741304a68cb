"""An image between the two stages of concealment: covering, which reads the raw image, and painting, which does not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Sequence

import numpy as np

Paint = Callable[[np.ndarray], None]  # draws a new face or figure into the covered image


@dataclass(frozen=True, eq=False)
class CoveredImage:
    """An image in which everyone has a plain cover, with the new faces or figures that are still to be drawn.

    A stream's images must be painted in order. That may happen on another thread, while later ones are covered.
    """

    image: np.ndarray
    paints: Sequence[Paint] = ()

    def painted(self) -> np.ndarray:
        """Draws them in place, and returns the image."""
        for paint in self.paints:
            paint(self.image)
        return self.image
