"""The online anonymizer: detect, track and conceal, a frame at a time. Files are searched offline, in `footage`."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, List, Optional, Protocol, Sequence, Tuple

import numpy as np

from veilwing.anonymizer.body.from_faces import missed_bodies
from veilwing.anonymizer.body.person import PeopleFound, Person
from veilwing.anonymizer.body.person_detector import PersonDetector
from veilwing.anonymizer.concealing import StreamConcealer
from veilwing.anonymizer.detection.detector import Detection, Detector
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.frame_tracker import FrameTracker, Tracked
from veilwing.anonymizer.guided_search import GuidedSearch
from veilwing.anonymizer.methods.factory import Method
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face
from veilwing.core.clock import Workload
from veilwing.core.frames import AnonymizedFrame, RawFrame

_MASKED_FOR_SLAM_FROM = 0.3  # the probability of a person

_Detected = Tuple[List[Detection], Optional[PeopleFound]]  # in one image


@dataclass(frozen=True)
class Anonymized:
    """An anonymized frame, with the faces that were concealed in it and the wall time that this took."""

    frame: AnonymizedFrame
    faces: list[list[Face]]  # for each eye, with the heads that the safety net covered
    detect_seconds: float
    conceal_seconds: float
    people: Sequence[np.ndarray] = ()  # polygons in the left image, which SLAM leaves out
    replaced: Sequence[Sequence[Person]] = ((), ())  # for each eye, if the method replaces whole people
    tracked: Sequence[Person] = ()  # in the left image


AnonymizerStream = Callable[[RawFrame], Anonymized]  # takes the frames of one camera, in order of time


class StreamFactory(Protocol):
    """A loaded anonymizer, as the onboard pipeline uses it."""

    def start(self, seed: int | None, baseline_m: float = 0.12, budget: TimeBudget | None = None) -> AnonymizerStream:
        """Starts one stream of frames, with no tracks."""


class Anonymizer:
    """Anonymizes one stream of frames, in order of time.

    New faces come from the system's random source unless `seed` is given. Faces that cannot be painted within
    `budget` get a plain cover. Without `people` there is no safety net, and SLAM gets no masks.
    """

    def __init__(
        self,
        detector: Detector,
        method: Method,
        seed: int | None = None,
        baseline_m: float = 0.12,
        budget: TimeBudget | None = None,
        people: PersonDetector | None = None,
    ) -> None:
        self._people, self._budget = people, budget or TimeBudget()
        self._concealer = StreamConcealer(method)
        self._tracker = FrameTracker(np.random.default_rng(seed), baseline_m)
        self._search = GuidedSearch(detector, self._tracker.faces)
        self._other_eye = ThreadPoolExecutor(1)  # its thread starts with the first stereo pair

    def __call__(self, raw: RawFrame, detected: Sequence[_Detected] = ()) -> Anonymized:
        """Conceals everyone who is detected or tracked in the frame's images. `detected` stands in for `detect`."""
        started, budget, workload = time.perf_counter(), self._budget, Workload("detect", raw.megapixels)
        budget.start_frame()
        with budget.clock.running(workload):
            detections, found = zip(*(detected or self.detect(raw)))
            tracked = self._tracker.update(raw.time_us, detections, found if self._people else ())
            faces = [each.faces + each.heads for each in tracked]
            workload.faces = sum(map(len, faces))
        concealing_started = time.perf_counter()
        images: list[np.ndarray] = []
        for eye, image in enumerate(raw.images):
            budget.start_image(len(faces) - eye)
            images.append(self._concealer.cover(eye, image, faces[eye], tracked[eye].people, budget).painted())
        people = _slam_masks(tracked[0], found[0]) if found[0] else []
        frame = AnonymizedFrame(raw.time_us, tuple(images))
        replaced = [each.people if self._concealer.replaces_people else [] for each in tracked]
        seconds = concealing_started - started, time.perf_counter() - concealing_started
        return Anonymized(frame, faces, *seconds, people, replaced, tracked[0].people)

    def detect(self, raw: RawFrame) -> list[_Detected]:
        """Finds the faces and the people in each image of the next frame."""
        others = [self._other_eye.submit(self._detect, raw, eye) for eye in range(1, len(raw.images))]
        return [self._detect(raw, 0), *(each.result() for each in others)]

    def _detect(self, raw: RawFrame, eye: int) -> _Detected:
        people = self._people(raw.images[eye], thorough=self._tracker.is_detector_failing) if self._people else None
        return self._search(raw, eye, people), people


def _slam_masks(tracked: Tracked, found: PeopleFound) -> list[np.ndarray]:
    """The outlines of the people's masks. In a crowd their convex hulls would leave SLAM no scenery.

    Those without a pose are doubtful, and often scenery themselves.
    """
    hulls = [person.outline for person in tracked.people if person.pose]
    outlines = [outline for each in hulls for outline in found.outlines_within(each, _MASKED_FOR_SLAM_FROM, [])]
    return outlines + missed_bodies(tracked.faces, hulls)


@dataclass(frozen=True)
class BuiltinAnonymizer:
    """Loaded detectors and a method, which any number of streams can share."""

    detector: Detector
    method: Method
    provider: str = "cpu"  # where its networks run
    people: PersonDetector | None = None

    @property
    def name(self) -> str:
        """The method's name, with the hashes of its weights."""
        return self.method.name

    @property
    def detector_name(self) -> str:
        """The detectors' names, with the origin of their weights."""
        return f"{self.detector.name}, and {self.people.name}" if self.people else self.detector.name

    @property
    def replaces_people(self) -> bool:
        """Whether the method replaces whole people, and not only their faces or heads."""
        return StreamConcealer(self.method).replaces_people

    def start(self, seed: int | None, baseline_m: float = 0.12, budget: TimeBudget | None = None) -> AnonymizerStream:
        """Starts one stream of frames, with no tracks."""
        return Anonymizer(self.detector, self.method, seed, baseline_m, budget, self.people)

    def for_any_seed(self, image: np.ndarray) -> Callable[[int], np.ndarray]:
        """Searches a picture once. Returns a function that anonymizes it as a stream started with that seed would."""
        raw, stream = RawFrame(0, (image,)), partial(Anonymizer, self.detector, self.method, people=self.people)
        detected = stream().detect(raw)
        return lambda seed: stream(seed)(raw, detected).frame.images[0]

    def warm_up(self, size: tuple[int, int]) -> None:
        """Runs the detectors once on an image of this width and height, so that the first real frame is not slow."""
        self.detector.warm_up(size)
        if self.people:
            self.people(np.zeros((*size[::-1], 3), np.uint8))

    def conceal_again(
        self, image: np.ndarray, faces: Sequence[Face], seed: int, people: Sequence[Person] = ()
    ) -> np.ndarray | None:
        """Conceals the given faces and people in a crop of a frame. Only the people get new identities.

        None if the method replaces whole people and none are given, as in a HIL session, which does not report them.
        """
        if self.replaces_people and not people:
            return None
        redrawn = [replace(each, surrogate=SurrogateIdentity(seed + place)) for place, each in enumerate(people)]
        return StreamConcealer(self.method).cover(0, image, faces, redrawn).painted()
