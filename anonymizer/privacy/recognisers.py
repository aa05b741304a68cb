"""The attackers' face recognisers. They score the anonymizer, and never take part in training it."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Protocol, Sequence

import cv2
import dlib
import numpy as np

from veilwing.anonymizer.detection.detector import CONFIRMED_SCORE, Detector
from veilwing.anonymizer.detection.rolled_faces import UPRIGHT_ROLL, roll_of
from veilwing.anonymizer.models.hub import SFACE
from veilwing.anonymizer.models.runtime import as_tensor, open_network, sha256
from veilwing.anonymizer.privacy.dlib_resnet import CHIP_PX, dlib_models, dlib_resnet
from veilwing.core.errors import InputError
from veilwing.core.pose import fit_similarity

# Where ArcFace-style models expect eyes, nose tip and mouth corners in their 112 px input.
TEMPLATE = np.array([(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)])
_SIZE = 112


@dataclass(frozen=True, eq=False)
class FacePicture:
    """A BGR image with the five keypoints of one face in it, in pixels."""

    image: np.ndarray
    points: np.ndarray  # (5, 2): eyes, nose tip, mouth corners

    def aligned(self, zoom: float = 1, margin: int = 0) -> np.ndarray:
        """Warps the face onto ArcFace's template, as a square of `112 * zoom + 2 * margin` pixels."""
        target = zoom * TEMPLATE + margin
        rotation, scale = fit_similarity(self.points, target)
        matrix = np.column_stack([scale * rotation, target.mean(axis=0) - scale * rotation @ self.points.mean(axis=0)])
        size = round(zoom * _SIZE) + 2 * margin
        return cv2.warpAffine(self.image, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)


def redetect(detector: Detector, image: np.ndarray, points: np.ndarray) -> tuple[FacePicture, bool]:
    """Re-detects the face at `points`.

    Returns it with the detector's keypoints and True, or with `points` and False.
    """
    centre = points.mean(axis=0)
    for face in detector(image) if abs(roll_of(points)) > UPRIGHT_ROLL else detector.upright(image):
        if face.score >= CONFIRMED_SCORE and (face.box[:2] < centre).all() and (centre < face.box[2:]).all():
            return FacePicture(image, face.points), True
    return FacePicture(image, points), False


class Recogniser(Protocol):
    """A face recognition model. `version` identifies its weights."""

    name: str
    version: str

    def __call__(self, face: FacePicture) -> np.ndarray:
        """Returns the face's embedding. Embeddings are compared by Euclidean distance."""


class DlibRecogniser:
    """dlib's face recognition ResNet, with dlib's own five-point alignment."""

    name = "dlib ResNet"

    def __init__(self) -> None:
        self._shape = dlib.shape_predictor(str(dlib_models() / "shape_predictor_5_face_landmarks.dat"))
        self._network = open_network(dlib_resnet())
        self.version = f"face-recognition-models {metadata.version('face-recognition-models')}"

    def __call__(self, face: FacePicture) -> np.ndarray:
        """Returns the face's (128,) embedding."""
        return self.of_chip(self.chip(face))

    def of_chip(self, chip: np.ndarray) -> np.ndarray:
        """Returns the (128,) embedding of an aligned 150 x 150 RGB chip."""
        return self._network.run(None, {"input": as_tensor(chip)})[0][0]

    def chip(self, face: FacePicture) -> np.ndarray:
        """The face as dlib aligns it, in RGB."""
        rgb = cv2.cvtColor(face.aligned(1.25, 30), cv2.COLOR_BGR2RGB)
        shape = self._shape(rgb, dlib.rectangle(44, 62, 156, 174))  # where dlib's own detector boxes it
        return dlib.get_face_chip(rgb, shape, CHIP_PX)


class OnnxRecogniser:
    """An ArcFace-style recogniser from an ONNX file. `fits` says whether the model has the expected shapes."""

    def __init__(self, path: Path) -> None:
        digest = sha256(path)[:12]  # with which a downloaded file's name begins
        self.name, self.version = path.stem.replace(f"{digest}-", ""), f"sha256 {digest}"
        self._session = open_network(path)
        self._input = self._session.get_inputs()[0]
        self.fits = self._input.shape[1:] == [3, _SIZE, _SIZE] and len(self._session.get_outputs()[0].shape) == 2
        self._scales_itself = "sface" in path.name.lower()

    def __call__(self, face: FacePicture) -> np.ndarray:
        """Returns the face's embedding, of unit length."""
        rgb = face.aligned()[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32)
        embedding = self._session.run(None, {self._input.name: rgb if self._scales_itself else (rgb - 127.5) / 128})[0][
            0
        ]
        return embedding / np.linalg.norm(embedding)


def _recogniser_file(name: Path, models: Path | None) -> Path:
    if name.is_file():
        return name
    if name == Path("sface"):
        return SFACE.require(models)
    raise InputError(f"The recogniser {name} does not exist. Name an ONNX file, or sface.")


def load_recognisers(models: Path | None, files: Sequence[Path | str] = ()) -> list[Recogniser]:
    """dlib, the given files, and each ArcFace-style model in the folder. In `files`, "sface" names OpenCV's SFace."""
    given = [_recogniser_file(Path(name), models) for name in files]
    paths = [*given, *(sorted(models.glob("*.onnx")) if models else [])]
    found: dict[str, Recogniser] = {}
    for path in paths:
        recogniser = OnnxRecogniser(path)
        if recogniser.fits:
            found.setdefault(recogniser.version, recogniser)
        elif path in given:
            raise InputError(f"{path} is not an ArcFace-style recogniser, which takes N x 3 x 112 x 112 pictures.")
    return [DlibRecogniser(), *found.values()]
