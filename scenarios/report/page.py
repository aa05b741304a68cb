"""report.html: one self-contained page."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from anonymizer.crop import Crop
from anonymizer.privacy.recognisers import FacePicture
from anonymizer.privacy.reidentification import Probe
from scenarios.flying import Flight
from scenarios.report import figures, plots
from scenarios.report.film import VIDEO
from scenarios.result import Result


def write_page(folder: Path, result: Result, flight: Flight, gallery: Sequence[FacePicture]) -> None:
    pages = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters.update(number=figures.number, interval=figures.interval, embedded=_embedded, jpeg=_jpeg)
    page = pages.get_template("report.html.jinja").render(
        result=result,
        titles=figures.TITLES,
        video=(folder / VIDEO).read_bytes(),
        still=flight.film.still,
        people=_people(flight.privacy.probes, gallery),
        trajectories=plots.trajectories(flight.navigation),
        exposure=plots.exposure(result.metrics),
        stages=plots.stages(result.stage_ms),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _people(probes: Sequence[Probe], gallery: Sequence[FacePicture]) -> list[list[np.ndarray]]:
    """For each person: the gallery picture, and their clearest probe before and after."""
    clearest = {probe.person: probe for probe in sorted(probes, key=_clarity)}
    return [
        [
            _head(gallery[person].image, gallery[person].points),
            *(_head(image, probe.raw.points) for image in (probe.raw.image, probe.anonymized)),
        ]
        for person, probe in clearest.items()
    ]


def _clarity(probe: Probe) -> tuple[bool, float]:
    """Whole before cut by the frame's edge, then by the distance between the eyes."""
    points, width = probe.raw.points, probe.raw.image.shape[1]
    return bool(abs(points[:, 0].mean() / width - 0.5) < 0.06), float(points[1, 0] - points[0, 0])


def _head(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    return Crop(
        points[:3].mean(axis=0), 4.2 * np.linalg.norm(points[:2].mean(axis=0) - points[3:].mean(axis=0)), 144
    ).cut(image)


def _embedded(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"


def _jpeg(image: np.ndarray) -> str:
    return _embedded(cv2.imencode(".jpg", image)[1].tobytes(), "image/jpeg")
