"""A finished figure, ready to be laid over an image."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from veilwing.anonymizer.imaging.cover import placed_at


@dataclass(frozen=True, eq=False)
class Layer:
    """A uint8 BGR picture whose top left is at `corner`. `colour` is premultiplied by its opacity."""

    corner: np.ndarray
    colour: np.ndarray
    transparency: np.ndarray  # from 0 to 255, in three channels

    @property
    def box(self) -> np.ndarray:
        """Its place in the image."""
        return np.concatenate([self.corner, self.corner + self.colour.shape[1::-1]])

    def composite(self, image: np.ndarray) -> None:
        """Lays it over the image, in place."""
        area, own = placed_at(self.corner, self.colour.shape, image.shape)
        if (patch := image[area]).size:
            cv2.add(cv2.multiply(patch, self.transparency[own], scale=1 / 255), self.colour[own], patch)
