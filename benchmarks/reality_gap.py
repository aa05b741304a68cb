"""Miss rates of the face detector and of a person detector, by size, on the twin's people and on real ones.

python -m benchmarks.reality_gap DATA_DIR

DATA_DIR holds crowds/ (with boxes.json), pedestrians/ (with masks) and models/yolox_nano.onnx. The face detector
follows VEILWING_MODELS. docs/people.md gives the method.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from veilwing import ExposedFaces, Hover, Land, Scenario, Takeoff, crowd, walker, worlds
from veilwing.anonymizer.detection.boxes import non_maximum_suppression, overlaps
from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.detection.yolox import Yolox
from veilwing.anonymizer.footage.pictures import read_picture
from veilwing.scenarios.rigs.person_annotation import PersonAnnotation
from veilwing.scenarios.rigs.rig import FaceAnnotation
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.runner.simulated_flight import SimulatedFlight
from veilwing.scenarios.scoring.visibility import MAX_YAW_DEG

_CASTS: dict[str, Mapping[str, float]] = {
    "Twin": {},
    "Twin with `wears`": {
        "cap": 0.2,
        "hood": 0.1,
        "helmet": 0.1,
        "mask": 0.1,
        "sunglasses": 0.2,
        "vest": 0.1,
        "backpack": 0.3,
    },
}
_FLIGHTS = [(worlds.plaza, 14), (worlds.street, 14), (worlds.lab, 6)]  # each with the size of its crowd
_FRAMES = 14  # of each flight, a second apart
_FACE_HEIGHT = 2.9  # in `crowds`, the median height of a box over the distance from the eyes to the mouth
_FACE_ASPECT = 0.75  # and its median width over its height
_LEAST_FACE_SHARE = 0.1  # of its box
_LEAST_JOINT_SHARE, _LEAST_PERSON_SHARE = 0.75, 0.2  # `pedestrians` leaves out hidden and small people
_YOLOX_PX, _YOLOX_THRESHOLD = 416, 0.3


@dataclass(frozen=True, eq=False)
class Labelled:
    image: np.ndarray
    boxes: np.ndarray  # (n, 4): x0, y0, x1, y1


@dataclass(frozen=True)
class Trial:
    """A detector, and how it is judged. Every picture is shown at each scale, to fill the bands of height."""

    name: str
    detect: Callable[[np.ndarray], np.ndarray]
    scales: tuple[float, ...]
    band_edges_px: tuple[float, ...]
    least_iou: float

    def misses(self, pictures: Iterable[Labelled]) -> list[np.ndarray]:
        """For each band, whether each box in it was missed. A detection counts for one box only."""
        heights, missed = [], []
        for picture in (each for each in pictures if len(each.boxes)):
            for scale in self.scales:
                boxes = scale * picture.boxes
                found = self.detect(_scaled(picture.image, scale))
                matches = np.array([overlaps(box, found) >= self.least_iou for box in boxes])
                rows, columns = linear_sum_assignment(matches, maximize=True)
                missed.append(~np.isin(np.arange(len(boxes)), rows[matches[rows, columns]]))
                heights.append(boxes[:, 3] - boxes[:, 1])
        bands = np.digitize(np.concatenate(heights), self.band_edges_px)
        return [np.concatenate(missed)[bands == band] for band in range(1, len(self.band_edges_px))]


def real_faces(data: Path) -> Iterator[Labelled]:
    for name, boxes in json.loads((data / "crowds/boxes.json").read_text()).items():
        yield Labelled(read_picture(data / "crowds" / name), np.reshape(boxes, (-1, 4)))


def real_people(data: Path) -> Iterator[Labelled]:
    for path in sorted(data.glob("pedestrians/*.jpg")):
        mask = read_picture(path.with_name(f"{path.stem}_mask.png"))[..., 0]
        boxes = [cv2.boundingRect((mask == label).astype(np.uint8)) for label in np.unique(mask[mask > 0])]
        yield _for_yolox(read_picture(path), [(x, y, x + width, y + height) for x, y, width, height in boxes])


def twin_pictures(wears: Mapping[str, float]) -> tuple[list[Labelled], list[Labelled]]:
    """The left eye's frames of a drone that hovers at head height, labelled for faces and for people."""
    faces, people = [], []
    for seed, (world, count) in enumerate(_FLIGHTS):
        near = walker([(3, 0.6), (1.1, -0.4), (2.5, -1.5)], keeps_off=0.9)  # a crowd keeps too far off for large faces
        flight = [Takeoff(1.45), Hover(_FRAMES + 2), Land()]
        scenario = Scenario(world(), [near, *crowd(count, wears)], flight, [ExposedFaces(at_most=1)], camera_hz=1)  # type: ignore[arg-type]
        with closing(TwinRig(scenario, seed)) as rig:
            hovering = (
                each for each in SimulatedFlight(scenario, rig, seed).samples() if each.truth.body.position[2] < -1.2
            )
            for sample in islice(hovering, _FRAMES):
                image = rig.rectifier(sample.raw).images[0]
                faces.append(_twin_faces(image, sample.truth.sightings[0]))
                people.append(_twin_people(image, rig.person_annotations()[0]))
    return faces, people


def _twin_faces(image: np.ndarray, faces: Iterable[FaceAnnotation]) -> Labelled:
    """Boxes round whole faces, hidden parts too, as in `crowds`. They are placed by the landmarks."""
    boxes = []
    for face in faces:
        eyes, mouth = face.points[:2].mean(axis=0), face.points[3:].mean(axis=0)
        size = _FACE_HEIGHT * np.linalg.norm(eyes - mouth) * np.array([_FACE_ASPECT, 1])
        centre = 0.7 * eyes + 0.3 * mouth
        in_image = (centre > 0).all() and (centre < image.shape[1::-1]).all()
        if in_image and face.yaw_deg < MAX_YAW_DEG and face.mask.sum() >= _LEAST_FACE_SHARE * size.prod():
            boxes.append([*(centre - size / 2), *(centre + size / 2)])
    return Labelled(image, np.reshape(boxes, (-1, 4)))


def _twin_people(image: np.ndarray, people: Iterable[PersonAnnotation]) -> Labelled:
    """The middle square of the frame, in which people are about as large as in `pedestrians`."""
    side = len(image)
    left = (image.shape[1] - side) // 2
    boxes = [
        np.subtract(each.box, (left, 0, left, 0)).clip(0, side)
        for each in people
        if np.mean(each.joints_in_view & (np.abs(each.joints[:, 0] - left - side / 2) < side / 2)) >= _LEAST_JOINT_SHARE
        and len(each.mask) >= _LEAST_PERSON_SHARE * side
    ]
    return _for_yolox(image[:, left : left + side], boxes)


def _for_yolox(image: np.ndarray, boxes: list) -> Labelled:
    scale = _YOLOX_PX / max(image.shape)
    return Labelled(_scaled(image, scale), scale * np.reshape(boxes, (-1, 4)))


def _scaled(image: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def show(trial: Trial, real: Iterable[Labelled], twins: Iterable[list[Labelled]]) -> None:
    print(f"\n| {trial.name} | Real | {' | '.join(f'{name} | Gap' for name in _CASTS)} |")
    print("| --- " * (2 + 2 * len(_CASTS)) + "|")
    for (low, high), *bands in zip(pairwise(trial.band_edges_px), *map(trial.misses, (real, *twins))):
        cells = [f"{low} px and up" if high == np.inf else f"{low} to {high} px"]
        for band in bands:
            cells.append(f"{band.mean():.1%} of {len(band)}")
            if band is not bands[0]:
                cells.append(f"{100 * (band.mean() - bands[0].mean()):+.1f}")
        print(f"| {' | '.join(cells)} |", flush=True)


def main(folder: str) -> None:
    cv2.setNumThreads(1)
    data, models = Path(folder), os.environ.get("VEILWING_MODELS")
    detector = load_detector("yunet", Path(models) if models else None)
    yolox = Yolox(data / "models/yolox_nano.onnx")

    def find_faces(image: np.ndarray) -> np.ndarray:
        return np.array([face.box for face in detector(image)])

    def find_people(image: np.ndarray) -> np.ndarray:
        padded = cv2.copyMakeBorder(image, 0, _YOLOX_PX - len(image), 0, 0, cv2.BORDER_CONSTANT, value=[114] * 3)
        return non_maximum_suppression(yolox(padded, _YOLOX_THRESHOLD))[:, 1:]  # padded, or it would be enlarged

    faces, people = zip(*map(twin_pictures, _CASTS.values()))
    show(Trial("Face height", find_faces, (1, 1 / 3), (10, 20, 40, 80, np.inf), 0.3), real_faces(data), faces)
    show(
        Trial("Person height", find_people, (1, 1 / 2, 1 / 4, 1 / 8), (16, 32, 64, 128, np.inf), 0.5),
        real_people(data),
        people,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
