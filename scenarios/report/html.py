"""Renders report pages from Jinja templates. User text is escaped, and images are embedded."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from veilwing.scenarios.report import formatting


def write_html(path: Path, template: str, **values: object) -> None:
    """Renders the named template with `values` and writes it to `path`."""
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters.update(number=formatting.number, interval=formatting.interval, embedded=_embedded, jpeg=_jpeg)
    path.write_text(
        environment.get_template(template).render(titles=formatting.TITLES, **values),
        encoding="utf-8",
        errors="replace",
    )


def write_summary(folder: Path, title: str, summaries: Mapping[str, Mapping[str, str]]) -> bytes:
    """Writes summary.html from the paragraphs of each labelled summary, and returns its content."""
    write_html(folder / "summary.html", "summary.html.jinja", title=title, summaries=summaries)
    return (folder / "summary.html").read_bytes()


def _embedded(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"


def _jpeg(image: np.ndarray) -> str:
    return _embedded(cv2.imencode(".jpg", image)[1].tobytes(), "image/jpeg")
