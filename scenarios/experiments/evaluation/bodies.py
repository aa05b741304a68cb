"""Scoring the whole person in an evaluation's pictures, which have no labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.body.person_detector import load_person_detector
from veilwing.anonymizer.detection.boxes import longer_side
from veilwing.anonymizer.imaging.raster import polygon_mask
from veilwing.anonymizer.privacy.bodies.picture import BodyPart, BodyPicture
from veilwing.anonymizer.privacy.bodies.recognisers import load_person_recognisers
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed
from veilwing.scenarios.scoring.metrics.bodies import LEAST_PIXELS

_BANDS = np.array([BodyPart.HEAD, BodyPart.CHEST, BodyPart.WAIST, BodyPart.THIGH, BodyPart.SHIN, BodyPart.FOOT])
_SURE = round(0.7 * 255)  # a looser mask would take in background, which is rightly left raw


@dataclass(frozen=True, eq=False)
class BodySubject:
    """A raw picture's main person. `is_found` is False if the person network saw nobody, and it is then all of it."""

    picture: BodyPicture
    is_found: bool


@dataclass(frozen=True, eq=False)
class BodyObservation:
    """The measurements of one person in one picture."""

    embeddings: list[np.ndarray]  # for each person recogniser
    exposed: bool | None  # None if their mask is not known


class BodyObserver:
    """Runs the person recognisers. The person network's thorough search of the raw picture stands for ground truth."""

    def __init__(self, models: Path | None) -> None:
        self.recognisers = load_person_recognisers(models)
        self._detector = load_person_detector(models, whole_people=True)

    def subject(self, image: np.ndarray) -> BodySubject:
        """Finds the most prominent person, and cuts their mask into horizontal bands, which stand for body parts."""
        found, mask = self._detector(image, thorough=True), np.zeros(image.shape[:2], np.uint8)
        if found.bodies:
            body = max(found.bodies, key=lambda body: body.score * longer_side(body.box))
            mask = polygon_mask(body.outline, image.shape) & (cv2.resize(found.mask, image.shape[1::-1]) >= _SURE)
        if not (is_found := np.count_nonzero(mask) >= LEAST_PIXELS):
            mask[:] = 1
        _, top, _, height = cv2.boundingRect(mask)
        bands = _BANDS.take((np.arange(len(mask)) - top) * len(_BANDS) // height, mode="clip")
        return BodySubject(BodyPicture(image, (mask * bands[:, None]).astype(np.uint8)), bool(is_found))

    def look(self, images: Sequence[np.ndarray], subjects: Sequence[BodySubject]) -> list[BodyObservation]:
        """Measures each image at the place of its raw picture's subject."""
        pictures = [BodyPicture(image, subject.picture.parts) for image, subject in zip(images, subjects)]
        embeddings = zip(*(recogniser(pictures) for recogniser in self.recognisers))
        return [
            BodyObservation(list(rows), _is_exposed(subject.picture, picture) if subject.is_found else None)
            for rows, subject, picture in zip(embeddings, subjects, pictures)
        ]


def _is_exposed(raw: BodyPicture, anonymized: BodyPicture) -> bool:
    before = raw.cropped()
    return is_exposed(before.image, anonymized.cropped().image, before.parts > 0)
