"""Scoring faces: exposure frame by frame, and re-identification from a sample of the sightings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilwing.anonymizer.body.person import in_crop
from veilwing.anonymizer.detection.detector import Detector
from veilwing.anonymizer.imaging.cover import window
from veilwing.anonymizer.pipeline import Anonymized
from veilwing.anonymizer.privacy.exposure.copy_search import CopySearch, Match, RawPatch
from veilwing.anonymizer.privacy.exposure.edited_image import EditedImage
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed
from veilwing.anonymizer.privacy.exposure.registration import resample
from veilwing.anonymizer.privacy.exposure.template import Template
from veilwing.anonymizer.privacy.recognisers import FacePicture, redetect
from veilwing.anonymizer.privacy.reidentification import Probe
from veilwing.anonymizer.tracking import Face
from veilwing.core.frames import RawFrame
from veilwing.core.pose import fit_similarity
from veilwing.scenarios.evidence.events import Leak, Sighting
from veilwing.scenarios.rigs.rig import FaceAnnotation, GroundTruth
from veilwing.scenarios.scoring.estimates import Estimate, grouped_rate
from veilwing.scenarios.scoring.reservoir import Reservoir
from veilwing.scenarios.scoring.visibility import MAX_YAW_DEG, PROBE_PX, SIGHTING_PX

SIZE_BANDS = {"10_to_23_px": (10, 24), "24_to_39_px": (24, 40), "40_to_63_px": (40, 64), "64_px_and_up": (64, np.inf)}
YAW_BANDS = {"0_to_30_deg": (0, 30), "30_to_60_deg": (30, 60), "60_to_90_deg": (60, 90)}
SEARCHED_PX = 24  # a smaller face has too little detail to be found at another place, and is judged in its own
_PROBES_A_PERSON = 8
_CUT_MARGIN = 0.6  # around a face, in its own size


@dataclass
class Exposure:
    """The score of one sighting. A later frame that shows its raw face changes it."""

    person: int
    width: int
    yaw_deg: float
    exposed: bool = False
    still_a_face: bool | None = None  # None where it is too small to be a probe


@dataclass(eq=False)
class _Record:
    """A sighting's place in the raw image and its scores so far."""

    area: tuple[slice, slice]  # the cut around the face
    corner: np.ndarray  # its top left pixel
    sighting: Sighting
    exposure: Exposure | None = None  # None until it is scored
    probe: Probe | None = None  # only while it is in the sample


class PrivacyScorer:
    """Scores one stream of frames, in order of time."""

    def __init__(
        self,
        detector: Detector,
        rng: np.random.Generator,
        probe_px: int = PROBE_PX,
        probes: int = _PROBES_A_PERSON,
        search: CopySearch | None = None,
    ) -> None:
        self.exposures: list[Exposure] = []
        self.leaks: list[Leak] = []  # those that the latest frame has shown
        self._time_us = 0
        self._detector, self._probe_px, self._sample = detector, probe_px, Reservoir[_Record](probes, rng)
        self._search = search or CopySearch()
        self._recent: dict[RawPatch, tuple[FaceAnnotation, _Record]] = {}

    @property
    def probes(self) -> list[Probe]:
        """The sampled sightings that the attacker gets."""
        return [record.probe for record in self._sample if record.probe]

    @property
    def probe_sightings(self) -> list[Sighting]:
        """Where each of the `probes` was seen."""
        return [record.sighting for record in self._sample if record.probe]

    def add(self, raw: RawFrame, anonymized: Anonymized, truth: GroundTruth) -> list[Exposure]:
        """Scores a frame, and returns the scores of its own sightings."""
        self.leaks, self._time_us = [], raw.time_us
        faces, small = self.remember(raw, truth), self._small_exposures(raw, anonymized, truth)
        self.exposures += small
        for eye, (before, after) in enumerate(zip(raw.images, anonymized.frame.images)):
            self._score_image(eye, before, after, [face for face in faces if face.eye == eye], anonymized)
        return [self._exposure(face) for face in faces] + small

    def remember(self, raw: RawFrame, truth: GroundTruth) -> list[RawPatch]:
        """Keeps a frame's faces to look for in later output. Call it instead of `add` for a dropped frame."""
        faces = []
        for eye, (image, sightings) in enumerate(zip(raw.images, truth.sightings)):
            for seen in sightings:
                if seen.width < SEARCHED_PX or seen.yaw_deg >= MAX_YAW_DEG:
                    continue
                area, corner = window(np.reshape(seen.box, (2, 2)), image.shape, _CUT_MARGIN * max(seen.mask.shape))
                face = Template.of_subject(image, seen.box, seen.mask)
                head = Template.of_surroundings(image[area], tuple(corner))
                faces.append(RawPatch(seen.person, eye, raw.time_us, face, head, seen.points))
                self._recent[faces[-1]] = (
                    seen,
                    _Record(area, corner, Sighting(seen.person, raw.time_us, eye, seen.box)),
                )
        self._search.advance(raw.time_us, faces)
        self._recent = {face: self._recent[face] for face in self._search.patches}
        return faces

    def _score_image(
        self, eye: int, before: np.ndarray, after: np.ndarray, faces: Sequence[RawPatch], anonymized: Anonymized
    ) -> None:
        in_place = [face for face in faces if self._is_exposed_in_place(face, before, after)]
        findings = self._search.find(EditedImage(before, after), eye, in_place)
        copied = {match.source.person: match for match in reversed(findings.copies)}
        for face in faces:
            exposure, (seen, record) = self._exposure(face), self._recent[face]
            if not exposure.exposed and (face in in_place or face.person in copied):
                exposure.exposed = True
                self.leaks.append(Leak(record.sighting) if face in in_place else self._leak(copied[face.person], eye))
            if seen.width < self._probe_px:
                continue
            match = None if face in in_place else findings.place_of(face.person)
            cut = _cut(after, face, record, match)
            exposure.still_a_face = redetect(self._detector, cut, seen.points - record.corner)[1]
            if left_out := self._sample.offer(seen.person, record):
                left_out.probe = None
            if left_out is not record:
                picture = FacePicture(before[record.area].copy(), seen.points - record.corner)
                near = [] if match else _faces_in_cut(anonymized.faces[eye], record)
                people = in_crop(anonymized.replaced[eye], record.corner, picture.image.shape[1::-1])
                record.probe = Probe(seen.person, picture, cut, near, exposure.exposed, match is not None, people)
        for match in findings.copies:
            self._expose(match, eye, after)

    def _is_exposed_in_place(self, face: RawPatch, before: np.ndarray, after: np.ndarray) -> bool:
        seen, record = self._recent[face]
        mask = np.zeros(before[record.area].shape[:2], bool)
        x, y = seen.box[:2] - record.corner
        mask[y : y + len(seen.mask), x : x + seen.width] = seen.mask
        return is_exposed(before[record.area], after[record.area], mask)

    def _exposure(self, face: RawPatch) -> Exposure:
        """A sighting's score. It counts from the first call, so one in a dropped frame counts only if it leaks."""
        seen, record = self._recent[face]
        if record.exposure is None:
            record.exposure = Exposure(seen.person, seen.width, seen.yaw_deg)
            self.exposures.append(record.exposure)
        return record.exposure

    def _expose(self, copy: Match, eye: int, after: np.ndarray) -> None:
        """Scores again a sighting whose raw face has appeared in a later frame or in the other eye."""
        exposure, (seen, record) = self._exposure(copy.source), self._recent[copy.source]
        if exposure.exposed:
            return
        exposure.exposed = True
        self.leaks.append(self._leak(copy, eye))
        if exposure.still_a_face is None:
            return
        cut = _cut(after, copy.source, record, copy)
        exposure.still_a_face |= redetect(self._detector, cut, seen.points - record.corner)[1]
        if record.probe:
            record.probe = replace(record.probe, anonymized=cut, faces=[], exposed=True, moved=True)

    def _leak(self, copy: Match, eye: int) -> Leak:
        box = copy.moved(self._recent[copy.source][0].box)
        return Leak(Sighting(copy.source.person, self._time_us, eye, box), is_copy=True)

    def _small_exposures(self, raw: RawFrame, anonymized: Anonymized, truth: GroundTruth) -> list[Exposure]:
        exposures = []
        for eye, (before, after, sightings) in enumerate(zip(raw.images, anonymized.frame.images, truth.sightings)):
            for seen in sightings:
                if SIGHTING_PX <= seen.width < SEARCHED_PX and seen.yaw_deg < MAX_YAW_DEG:
                    x0, y0, x1, y1 = seen.box
                    exposed = is_exposed(before[y0:y1, x0:x1], after[y0:y1, x0:x1], seen.mask)
                    exposures.append(Exposure(seen.person, seen.width, seen.yaw_deg, exposed))
                    if exposed:
                        self.leaks.append(Leak(Sighting(seen.person, raw.time_us, eye, seen.box)))
        return exposures


def _cut(output: np.ndarray, face: RawPatch, record: _Record, match: Match | None) -> np.ndarray:
    """The output around a face. With a match, it is taken from there and given the raw cut's position and angle."""
    in_place = output[record.area]
    if match is None:
        return in_place.copy()
    points, source = face.points - record.corner, match.source.points
    rotation, scale = fit_similarity(points, source)
    to_source = np.eye(3)
    to_source[:2, :2] = scale * rotation
    to_source[:2, 2] = source.mean(axis=0) - scale * rotation @ points.mean(axis=0)
    return resample(output, match.transform @ to_source, (in_place.shape[1], in_place.shape[0]))


def _faces_in_cut(detected: Sequence[Face], record: _Record) -> list[Face]:
    size = [span.stop - span.start for span in record.area[::-1]]
    shifted = [replace(face, box=face.box - np.tile(record.corner, 2)) for face in detected]
    return [face for face in shifted if (face.box[2:] > 0).all() and (face.box[:2] < size).all()]


def exposure_metrics(exposures: Sequence[Exposure]) -> dict[str, Estimate]:
    """`face_rate`, and `exposed_face_rate` over all sightings and in each band of width and yaw."""
    bands = {"exposed_face_rate": exposures}
    for name, (low, high) in SIZE_BANDS.items():
        bands[f"exposed_face_rate_{name}"] = [each for each in exposures if low <= each.width < high]
    for name, (low, high) in YAW_BANDS.items():
        bands[f"exposed_face_rate_{name}"] = [each for each in exposures if low <= each.yaw_deg < high]
    probes = [each for each in exposures if each.still_a_face is not None]
    return {
        "face_rate": grouped_rate([bool(each.still_a_face) for each in probes], [each.person for each in probes]),
        **{
            name: grouped_rate([each.exposed for each in band], [each.person for each in band])
            for name, band in bands.items()
        },
    }
