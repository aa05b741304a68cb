"""The HTML report of a run, as one self-contained page."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.privacy.bodies.attack import BodyProbe
from veilwing.anonymizer.privacy.bodies.picture import BodyPart, BodyPicture
from veilwing.anonymizer.privacy.recognisers import FacePicture
from veilwing.anonymizer.privacy.reidentification import Probe
from veilwing.scenarios.evidence.events import Event
from veilwing.scenarios.evidence.summary import summary
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.report import plots
from veilwing.scenarios.report.html import write_html, write_summary
from veilwing.scenarios.report.timeline import Timeline
from veilwing.scenarios.report.video import VIDEO
from veilwing.scenarios.result import Result
from veilwing.scenarios.scoring.flight_log import FlightLog

_BODY_SIZE, _BODY_BACKGROUND = (96, 176), (158, 153, 148)


def write_page(
    folder: Path, result: Result, flight: FlightLog, gallery: Gallery, events: Sequence[tuple[Event, Sequence[bytes]]]
) -> None:
    """Writes summary.html and report.html into `folder`. The second has the video, the crops and the plots embedded."""
    filmed, summaries = flight.video.still is not None, {result.scenario: summary([result])}
    video_start_s = (flight.video.started_us - flight.frames.times_us[0]) / 1e6 if flight.video.started_us else 0
    title = f"{result.scenario}: {'passed' if result.passed else 'failed'}"
    write_html(
        folder / "report.html",
        "report.html.jinja",
        result=result,
        summaries=summaries,
        summary_page=write_summary(folder, title, summaries),
        timeline=Timeline(events, flight.filmed_s, video_start_s),
        blank=np.zeros((1, 1, 3), np.uint8),
        video=(folder / VIDEO).read_bytes() if filmed else None,
        still=flight.video.still,
        people=_people(flight.privacy.probes, gallery.faces),
        bodies=_bodies(flight.bodies.probes, gallery.bodies),
        trajectories=plots.trajectories(flight.trajectories) if flight.trajectories.truth else None,
        exposure=plots.exposure(result.metrics),
        stages=plots.stages(result.stage_ms),
    )


def _people(probes: Sequence[Probe], gallery: Sequence[FacePicture]) -> list[list[np.ndarray]]:
    """For each person: the gallery picture, and their clearest probe before and after."""
    clearest = {probe.person: probe for probe in sorted(filter(_has_eyes_and_mouth, probes), key=_clarity)}
    return [
        [
            _head(gallery[person].image, gallery[person].points),
            *(_head(image, probe.raw.points) for image in (probe.raw.image, probe.anonymized)),
        ]
        for person, probe in clearest.items()
    ]


def _bodies(probes: Sequence[BodyProbe], gallery: Sequence[Sequence[BodyPicture]]) -> list[list[np.ndarray]]:
    """For each person: the gallery's front view, and their most complete probe before and after."""
    fullest = {probe.person: probe for probe in sorted(probes, key=lambda probe: _completeness(probe.raw))}
    return [
        [_letterboxed(picture.cropped().image) for picture in (gallery[person][0], probe.raw, probe.anonymized)]
        for person, probe in fullest.items()
    ]


def _completeness(picture: BodyPicture) -> tuple[bool, int, int]:
    """A sort key that ranks by whether the head is in view, then by the number of parts, and then by that of pixels."""
    parts = np.unique(picture.parts).tolist()
    return BodyPart.HEAD in parts, len(parts), cv2.countNonZero(picture.parts)


def _letterboxed(image: np.ndarray) -> np.ndarray:
    return np.asarray(ImageOps.pad(Image.fromarray(image), _BODY_SIZE, color=_BODY_BACKGROUND))


def _has_eyes_and_mouth(probe: Probe) -> bool:
    """A crop around a face that the frame's edge has cut would show only the smeared border."""
    points = probe.raw.points
    return bool(((points >= 0) & (points < probe.raw.image.shape[1::-1])).all())


def _clarity(probe: Probe) -> tuple[bool, float]:
    """A sort key that ranks faces not cut off by the frame's edge highest, and then by interocular distance."""
    points, width = probe.raw.points, probe.raw.image.shape[1]
    return bool(abs(points[:, 0].mean() / width - 0.5) < 0.06), float(points[1, 0] - points[0, 0])


def _head(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    return Crop(
        points[:3].mean(axis=0), 4.2 * np.linalg.norm(points[:2].mean(axis=0) - points[3:].mean(axis=0)), 144
    ).cut(image)
