"""What `veilwing anonymize` leaves of whole people, on real pictures.

python -m benchmarks.people DATA_DIR OUT_DIR [pedestrians] [crowds] [MARKET_DIR]

DATA_DIR holds pedestrians/ (with masks), crowds/ (with boxes.json) and models/ (YOLOX and the re-identification
models). MARKET_DIR holds Market-1501's crops under their own names. A model in OpenVINO's format needs `openvino`.
The anonymizer's models follow VEILWING_MODELS. docs/whole-people.md gives the method.
"""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np

from benchmarks.coverage import Coverage
from veilwing import AnonymizeOptions, MethodOptions, anonymize
from veilwing.anonymizer.body.from_faces import body_under
from veilwing.anonymizer.detection.boxes import box_corners, overlaps
from veilwing.anonymizer.detection.yolox import Yolox
from veilwing.anonymizer.footage.pictures import pictures_under, read_picture, write_picture
from veilwing.anonymizer.imaging.raster import polygons_mask
from veilwing.anonymizer.privacy.bodies.picture import BodyPicture
from veilwing.anonymizer.privacy.bodies.recognisers import load_person_recognisers
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed

_YOLOX_THRESHOLD, _FOUND_IOU = 0.3, 0.5
_MARKET_PEOPLE, _MARKET_PADDING = 200, 32

Embedder = Callable[[Sequence[np.ndarray]], np.ndarray]


def anonymized(pictures: Mapping[str, np.ndarray], region: str, out: Path) -> dict[str, np.ndarray]:
    """They go through PNG files, so that an unchanged pixel can be told from a changed one."""
    (out / "in").mkdir(parents=True)
    for name, image in pictures.items():
        write_picture(out / "in" / f"{name}.png", image)
    anonymize(out / "in", out / "out", AnonymizeOptions(seed=0, method_options=MethodOptions(region=region)))
    return {name: read_picture(out / "out" / f"{name}.png") for name in pictures}


def pedestrians(data: Path, out: Path) -> None:
    raw = {path.stem: read_picture(path) for path in sorted(data.glob("pedestrians/*.jpg"))}
    detector, rows = Yolox(data / "models/yolox_nano.onnx"), []
    for name, result in anonymized(raw, "person", out).items():
        owners = read_picture(data / f"pedestrians/{name}_mask.png")[..., 0]
        found = [detector(image, _YOLOX_THRESHOLD)[:, 1:] for image in (raw[name], result)]
        for mask in (owners == person for person in np.unique(owners)[1:]):
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            ious = [overlaps(np.array([x, y, x + width, y + height]), boxes).max(initial=0) for boxes in found]
            rows.append([is_exposed(raw[name], result, mask), *np.greater_equal(ious, _FOUND_IOU)])
    left, found_raw, still_found = np.mean(rows, axis=0)
    print(f"pedestrians: of {len(rows)}, {left:.1%} left; YOLOX finds {still_found:.1%} (raw {found_raw:.1%})")


def crowds(data: Path, out: Path) -> None:
    """People are the bodies under the labelled faces, and whoever YOLOX finds."""
    raw = {path.stem: read_picture(path) for path in pictures_under(data / "crowds")}
    faces = {Path(name).stem: boxes for name, boxes in json.loads((data / "crowds/boxes.json").read_text()).items()}
    detector, coverage = Yolox(data / "models/yolox_nano.onnx"), Coverage()
    for name, result in anonymized(raw, "head", out).items():
        people = [body_under(np.array(box)) for box in faces[name]]
        people += [box_corners(row[1:]) for row in detector(raw[name], _YOLOX_THRESHOLD)]
        coverage.add(raw[name], result, faces[name], polygons_mask(people, result.shape) > 0)
    bands = "; ".join(f"{band}: {sum(left)} of {len(left)} faces left" for band, left in coverage.left.items())
    print(f"crowds: {bands}; area away from people changed: {coverage.area_changed:.2%}")


def market(data: Path, crops: Path, out: Path) -> None:
    """One probe and one gallery picture, from different cameras, of each of the first even-numbered identities."""
    cameras: dict[int, dict[str, Path]] = defaultdict(dict)
    for path in pictures_under(crops):
        person, camera = path.name.split("_")[:2]
        cameras[int(person)].setdefault(camera[:2], path)
    people = [person for person in sorted(cameras) if person > 0 and person % 2 == 0 and len(cameras[person]) > 1]
    paths = [path for person in people[:_MARKET_PEOPLE] for path in list(cameras[person].values())[:2]]
    raw = [read_picture(path) for path in paths]
    padded = {
        path.stem: np.pad(image, [(_MARKET_PADDING,) * 2] * 2 + [(0, 0)], "edge") for path, image in zip(paths, raw)
    }
    inner = np.s_[_MARKET_PADDING:-_MARKET_PADDING]
    results = [image[inner, inner] for image in anonymized(padded, "person", out).values()]
    for name, embed in _embedders(data / "models"):
        clear, hidden = embed(raw), embed(results)
        recalls = [
            np.mean((probes[::2] @ gallery[1::2].T).argmax(axis=1) == np.arange(len(paths) // 2))
            for probes, gallery in ((clear, clear), (hidden, clear), (hidden, hidden))
        ]
        print(f"market, {name}: raw {recalls[0]:.1%}; clear gallery {recalls[1]:.1%}; anonymized {recalls[2]:.1%}")


def _embedders(models: Path) -> Iterator[tuple[str, Embedder]]:
    for recogniser in load_person_recognisers(models)[1:]:
        yield recogniser.name, lambda images, of=recogniser: of([_whole(image) for image in images])  # type: ignore[misc]
    for path in sorted(models.glob("person-reid*.xml")):
        network = import_module("openvino").Core().compile_model(path, "CPU")

        def embed(images: Sequence[np.ndarray], network: Callable[..., list[np.ndarray]] = network) -> np.ndarray:
            rows = np.array([network(cv2.dnn.blobFromImage(image, size=(128, 256)))[0].ravel() for image in images])
            return rows / np.linalg.norm(rows, axis=1, keepdims=True)

        yield path.stem, embed


def _whole(image: np.ndarray) -> BodyPicture:
    return BodyPicture(image, np.ones(image.shape[:2], np.uint8))


def main(data: str, out: str, *chosen: str) -> None:
    parts = {part.__name__: part for part in (pedestrians, crowds)}
    for name in chosen or parts:
        if name in parts:
            parts[name](Path(data), Path(out, name))
        else:
            market(Path(data), Path(name), Path(out, "market"))


if __name__ == "__main__":
    main(*sys.argv[1:])
