"""Ways to conceal the faces that have been found, by name. All but `semantic` and `proxy` are baselines."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Protocol, Sequence

import cv2
import numpy as np

from veilwing.anonymizer.imaging.cover import box_region, window
from veilwing.anonymizer.imaging.raster import polygon_mask
from veilwing.anonymizer.methods.paper_semantic import PAPER_FILES, PaperSemantic
from veilwing.anonymizer.methods.proxy.method import ATTRIBUTES, Proxy
from veilwing.anonymizer.methods.semantic import Semantic
from veilwing.anonymizer.methods.whole_head import WholeHead
from veilwing.anonymizer.methods.whole_person import WholePerson
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face
from veilwing.core.clock import Workload
from veilwing.core.errors import InputError, unknown_name
from veilwing.core.frames import megapixels


class Method(Protocol):
    """A way to conceal faces that have been detected."""

    name: str

    def conceal(self, image: np.ndarray, faces: Sequence[Face], budget: TimeBudget | None = None) -> np.ndarray:
        """Returns a copy of the image with the faces concealed. Once `budget` is spent, it does only what is quick."""


@dataclass
class Baseline:
    """A conventional method, which applies an image filter to an ellipse around each face."""

    name: str
    effect: Callable[[np.ndarray], np.ndarray]

    def conceal(self, image: np.ndarray, faces: Sequence[Face], budget: TimeBudget | None = None) -> np.ndarray:
        """Filters every face, whatever the budget."""
        with (budget or TimeBudget()).clock.running(Workload("cover", megapixels(image), len(faces))):
            result = image.copy()
            for face in faces:
                region = box_region(face.box)
                area, corner = window(region, image.shape, 0)
                patch = result[area]
                if patch.size:
                    inside = polygon_mask(region - corner, patch.shape) > 0
                    patch[inside] = self.effect(patch)[inside]
        return result


class Blank(Baseline):
    """Blacks out the whole image while a face is in view: the most private baseline, and the worst for SLAM."""

    def conceal(self, image: np.ndarray, faces: Sequence[Face], budget: TimeBudget | None = None) -> np.ndarray:
        """A doubtful detection blacks out only its own region."""
        return self.effect(image) if any(face.paintable for face in faces) else super().conceal(image, faces, budget)


def _blur(patch: np.ndarray) -> np.ndarray:
    return cv2.blur(patch, (1 + max(patch.shape[:2]) // 3,) * 2)


def _pixelate(patch: np.ndarray) -> np.ndarray:
    blocks = cv2.resize(patch, (7, 9), interpolation=cv2.INTER_AREA)
    return cv2.resize(blocks, patch.shape[1::-1], interpolation=cv2.INTER_NEAREST)


_FILTERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "blur": _blur,
    "pixelate": _pixelate,
    "solid": np.zeros_like,
    "none": np.copy,
}
BASELINES = ("blank", *_FILTERS)
METHODS = ("semantic", "proxy", *BASELINES)
REGIONS = ("face", "head", "person")
METHOD_OF_OPTION = {"region": "semantic", "geometry": "semantic", "proxies": "proxy"}


@dataclass(frozen=True)
class MethodOptions:
    """The options of the built-in methods."""

    weights: Path | None = None  # a folder from `veilwing train`
    region: str | None = None  # one of REGIONS, or None for the method's `default_region`
    geometry: str = "borrowed"  # or "own"; for `semantic`
    proxies: Path | None = None  # a file from `veilwing proxies`


def default_region(method: str) -> str:
    """What a method replaces unless it is told. Only `semantic` can replace more than the face."""
    return "head" if method == "semantic" else "face"


def load_method(name: str, options: MethodOptions | None = None) -> Method:
    """Opens the built-in method of this name."""
    options = options or MethodOptions()
    check_options([name], options)
    weights = Path(options.weights or SHIPPED_WEIGHTS)
    if name == "semantic":
        return _semantic(weights, options.region or default_region(name), options.geometry == "own")
    if name == "proxy":
        return _proxy(weights, options.proxies and Path(options.proxies))
    return Blank(name, np.zeros_like) if name == "blank" else Baseline(name, _FILTERS[name])


def check_options(names: Sequence[str], options: MethodOptions) -> None:
    """Raises InputError for an unknown name or value, and for an option that none of these methods takes."""
    for kind, chosen, known in (
        *(("method", name, METHODS) for name in names),
        ("region", options.region or "face", REGIONS),
        ("geometry", options.geometry, ("borrowed", "own")),
    ):
        if chosen not in known:
            raise unknown_name(kind, chosen, known)
    for option, method in METHOD_OF_OPTION.items():
        if method not in names and getattr(options, option) not in (getattr(MethodOptions, option), "face"):
            raise InputError(f"--{option} is only for the method {method}.")


def _semantic(weights: Path, region: str, own_geometry: bool) -> Method:
    if region == "person" and own_geometry:
        raise InputError("--region person draws a figure of standard proportions. Leave out --geometry.")
    if not (weights / PAPER_FILES[1]).exists():
        if region == "person":
            return WholePerson(weights)
        return (WholeHead if region == "head" else Semantic)(weights, own_geometry)
    if region == "person" or own_geometry:
        raise InputError(
            f"{weights} holds the preset paper's weights, which always paint the whole head on its own outlines. "
            "Leave out --region and --geometry."
        )
    return PaperSemantic(weights)


def _proxy(weights: Path, proxies: Path | None) -> Method:
    method = Proxy(weights, proxies)
    if method.attribute_count == ATTRIBUTES:
        return method
    # It needs dlib, which the companion's install lacks.
    from veilwing.anonymizer.methods.proxy.embedding_attributes import EmbeddingProxy

    return EmbeddingProxy(weights, proxies)
