"""The online anonymizer: detect, track and conceal, a frame at a time. Files are searched offline, in `footage`."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Callable, Protocol, Sequence

import numpy as np

from veilwing.anonymizer.body_regions import body_regions
from veilwing.anonymizer.detection.detector import Detection, Detector
from veilwing.anonymizer.methods.factory import Method
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face, Tracker
from veilwing.core.clock import Workload
from veilwing.core.frames import AnonymizedFrame, RawFrame


@dataclass(frozen=True)
class Anonymized:
    """An anonymized frame, with the faces that were concealed in it and the wall time that this took."""

    frame: AnonymizedFrame
    faces: list[list[Face]]  # for each eye
    detect_seconds: float
    conceal_seconds: float
    people: Sequence[np.ndarray] = ()  # polygons in the left image, which SLAM leaves out


AnonymizerStream = Callable[[RawFrame], Anonymized]  # takes the frames of one camera, in order of time


class StreamFactory(Protocol):
    """A loaded anonymizer, as the onboard pipeline uses it."""

    def start(self, seed: int | None, baseline_m: float = 0.12, budget: TimeBudget | None = None) -> AnonymizerStream:
        """Starts one stream of frames, with no tracks."""


class Anonymizer:
    """Anonymizes one stream of frames, in order of time.

    New faces come from the system's random source unless `seed` is given. Faces that cannot be painted within
    `budget` get a plain cover.
    """

    def __init__(
        self,
        detector: Detector,
        method: Method,
        seed: int | None = None,
        baseline_m: float = 0.12,
        budget: TimeBudget | None = None,
    ) -> None:
        self._detector, self._method, self._budget = detector, method, budget or TimeBudget()
        self._tracker = Tracker(np.random.default_rng(seed), baseline_m)
        self._other_eye = ThreadPoolExecutor(1)  # its thread starts with the first stereo pair

    def __call__(self, raw: RawFrame) -> Anonymized:
        """Conceals every face that is detected or tracked in the frame's images."""
        started, budget, workload = time.perf_counter(), self._budget, Workload("detect", raw.megapixels)
        budget.start_frame()
        with budget.clock.running(workload):
            others = [self._other_eye.submit(self._detect, raw, eye) for eye in range(1, len(raw.images))]
            faces = self._tracker.update(raw.time_us, [self._detect(raw, 0), *(each.result() for each in others)])
            workload.faces = sum(map(len, faces))
        detected = time.perf_counter()
        images: list[np.ndarray] = []
        for image, found in zip(raw.images, faces):
            budget.start_image(len(faces) - len(images))
            images.append(self._method.conceal(image, found, budget))
        # `none` is the control, with which SLAM must get just what it gets from raw frames.
        people = [] if self._method.name == "none" else body_regions(faces[0])
        frame = AnonymizedFrame(raw.time_us, tuple(images))
        return Anonymized(frame, faces, detected - started, time.perf_counter() - detected, people)

    def _detect(self, raw: RawFrame, eye: int) -> list[Detection]:
        """A rolled face is easy to miss in the whole image, and easy to find again at its known position and roll."""
        found = self._detector(raw.images[eye])
        if missing := self._tracker.missing_rolled(eye, raw.time_us, found):
            return found + self._detector.near(raw.images[eye], missing)
        return found


@dataclass(frozen=True)
class BuiltinAnonymizer:
    """A loaded detector and method, which any number of streams can share."""

    detector: Detector
    method: Method
    provider: str = "cpu"  # where its networks run

    @property
    def name(self) -> str:
        """The method's name, with the hashes of its weights."""
        return self.method.name

    @property
    def detector_name(self) -> str:
        """The detector's name, with the origin of its weights."""
        return self.detector.name

    def start(self, seed: int | None, baseline_m: float = 0.12, budget: TimeBudget | None = None) -> AnonymizerStream:
        """Starts one stream of frames, with no tracks."""
        return Anonymizer(self.detector, self.method, seed, baseline_m, budget)

    def warm_up(self, size: tuple[int, int]) -> None:
        """Runs the detector once on an image of this width and height, so that the first real frame is not slow."""
        self.detector.warm_up(size)

    def conceal_again(self, image: np.ndarray, faces: Sequence[Face], seed: int) -> np.ndarray | None:
        """Conceals the given faces in a crop of a frame, with the identities that they carry."""
        return self.method.conceal(image, faces)
