"""Two-pass anonymization of a stream of frames: the first pass finds and tracks faces, the second conceals them."""

from __future__ import annotations

from collections import deque
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Callable, Generator, Iterable, Iterator, Sequence, TypeVar

import cv2
import numpy as np

from veilwing.anonymizer.factory import LoadedAnonymizer
from veilwing.anonymizer.footage.edits import Edit, SparedTrack, apply_edits, spared_tracks
from veilwing.anonymizer.footage.planning.keyframe_detection import detect_in_stream
from veilwing.anonymizer.footage.planning.plan import Concealer, FramePlan, Plan
from veilwing.anonymizer.footage.planning.planner import Planner
from veilwing.anonymizer.footage.review import Review, ReviewImageCollector
from veilwing.anonymizer.methods.covered_image import CoveredImage
from veilwing.anonymizer.methods.factory import Method
from veilwing.anonymizer.pipeline import AnonymizerStream, BuiltinAnonymizer
from veilwing.anonymizer.plugins import PluginAnonymizer
from veilwing.core.errors import InputError
from veilwing.core.frames import AnonymizedFrame, RawFrame, side_by_side
from veilwing.core.threads import ordered_map, prefetch

_STEREO_FROM_ASPECT, _STEREO_LIKENESS = 2.45, 0.6
_PLANS_AHEAD, _FRAMES_AHEAD = 30, 1


@dataclass
class StreamCounts:
    """Running totals over the streams of one file."""

    frames: int = 0
    replaced: int = 0  # faces, counted in every frame
    covered: int = 0
    spared: list[SparedTrack] = field(default_factory=list)


_FramePainter = Callable[[], AnonymizedFrame]  # paints a frame that has been covered
_Job = TypeVar("_Job")
_Extra = TypeVar("_Extra")


@dataclass(frozen=True)
class SecondPass:
    """Conceals a stream's frames, which it must be given again in order. A plug-in has no `plan`."""

    cover: Callable[[RawFrame], _FramePainter]
    plan: Plan | None

    def conceal(self, raw: RawFrame) -> AnonymizedFrame:
        """Conceals the next frame."""
        return self.cover(raw)()

    def concealed(self, frames: Iterable[tuple[RawFrame, _Extra]]) -> Iterator[tuple[AnonymizedFrame, _Extra]]:
        """Conceals every frame on two threads, and passes on whatever comes with it."""
        return ((frame, job[1]) for frame, job in _in_two_stages(lambda job: self.cover(job[0]), frames))


@dataclass(frozen=True)
class Streams:
    """Anonymizes the image streams of one file: a picture, a video, or each image topic of a bag."""

    name: str
    anonymizer: LoadedAnonymizer
    rng: np.random.Generator
    edits: Sequence[Edit]
    review: Review | None
    stereo: bool | None  # None detects it from each stream's first frame
    advance: Callable[[], None]  # called for each frame in each pass
    tally: StreamCounts = field(default_factory=StreamCounts)

    def first_pass(self, frames: Iterable[RawFrame], topic: str | None = None) -> SecondPass:
        """Runs the first pass over `frames`, which have one image each or a stereo pair, and returns the second."""
        anonymizer = self.anonymizer
        if isinstance(anonymizer, PluginAnonymizer):
            return SecondPass(self._with_plugin(anonymizer), None)
        planner = Planner(self.rng, anonymizer.replaces_people)
        deque(self._frame_plans(anonymizer, planner, frames), maxlen=0)
        edits = [edit for edit in self.edits if edit.topic in (None, topic)]
        unedited = planner.finish()
        plan = apply_edits(unedited, edits, " ".join(filter(None, (self.name, topic))))
        if edits:
            self.tally.spared += spared_tracks(unedited, plan, self.name, topic)
        image_collector = self.review.add(self.name, topic, plan) if self.review else None
        cover, frame_plans = self._covering(anonymizer.method, image_collector), plan.frame_plans()
        return SecondPass(lambda raw: cover((raw, next(frame_plans, None))), plan)

    def concealed(self, frames: Iterable[RawFrame]) -> Generator[AnonymizedFrame, None, None]:
        """Yields the anonymized frames. `frames` must support two simultaneous iterations.

        The two passes run concurrently, unless edits or a review need the whole plan first.
        """
        anonymizer = self.anonymizer
        if self.edits or self.review or isinstance(anonymizer, PluginAnonymizer):
            yield from (frame for frame, _ in _in_two_stages(self.first_pass(frames).cover, prefetch(frames)))
            return
        planner = Planner(self.rng, anonymizer.replaces_people, streaming=True)
        with closing(prefetch(self._frame_plans(anonymizer, planner, frames), _PLANS_AHEAD)) as batches, closing(
            prefetch(frames)
        ) as again:
            frame_plans = chain.from_iterable(batches)
            jobs = ((raw, next(frame_plans, None)) for raw in again)
            yield from (frame for frame, _ in _in_two_stages(self._covering(anonymizer.method, None), jobs))

    def _frame_plans(
        self, anonymizer: BuiltinAnonymizer, planner: Planner, frames: Iterable[RawFrame]
    ) -> Iterator[list[FramePlan]]:
        for raw, found in detect_in_stream(anonymizer.detector, self._in_eyes(frames), anonymizer.people):
            yield planner.add(raw, found)
            self.advance()
        yield planner.finalize()

    def _covering(
        self, method: Method, image_collector: ReviewImageCollector | None
    ) -> Callable[[tuple[RawFrame, FramePlan | None]], _FramePainter]:
        concealer = Concealer(method)

        def paint(raw: RawFrame, images: list[CoveredImage]) -> AnonymizedFrame:
            frame = AnonymizedFrame(raw.time_us, tuple(each.painted() for each in images))
            if image_collector:
                image_collector(frame)
            self.advance()
            return _laid_out_as(raw, frame)

        def cover(job: tuple[RawFrame, FramePlan | None]) -> _FramePainter:
            raw, frame_plan = job
            if frame_plan is None or frame_plan.time_us != raw.time_us:
                raise ValueError("its input has changed since it was searched")
            images, replaced = concealer.cover(_split(raw, frame_plan.eyes), frame_plan)
            self.tally.frames += 1
            self.tally.replaced += replaced
            people = sum(person is not None for person in frame_plan.people)
            self.tally.covered += (people or len(frame_plan.rows)) - replaced
            return partial(paint, raw, images)

        return cover

    def _with_plugin(self, plugin: PluginAnonymizer) -> Callable[[RawFrame], _FramePainter]:
        """Returns a function that passes each frame to the plug-in once, in order, as in flight."""
        stream: AnonymizerStream | None = None
        eyes = 0

        def cover(raw: RawFrame) -> _FramePainter:
            nonlocal stream, eyes
            eyes = eyes or self._eye_count(raw)
            try:
                stream = stream or plugin.start(int(self.rng.integers(2**32)))
                frame = stream(_split(raw, eyes)).frame
            except Exception as error:  # a plug-in can raise anything
                raise InputError(f"The anonymizer failed on {self.name}: {type(error).__name__}: {error}") from error
            self.tally.frames += 1
            self.advance()  # progress counts two passes
            self.advance()
            return partial(_laid_out_as, raw, frame)

        return cover

    def _eye_count(self, first: RawFrame) -> int:
        if len(first.images) > 1:
            return len(first.images)
        is_stereo = _looks_like_stereo(first.images[0]) if self.stereo is None else self.stereo
        return 2 if is_stereo else 1

    def _in_eyes(self, frames: Iterable[RawFrame]) -> Iterator[RawFrame]:
        eyes = 0
        for raw in frames:
            eyes = eyes or self._eye_count(raw)
            yield _split(raw, eyes)


def _in_two_stages(
    cover: Callable[[_Job], _FramePainter], jobs: Iterable[_Job]
) -> Iterator[tuple[AnonymizedFrame, _Job]]:
    """Yields each job's frame, with the job. One thread covers the frames, and another paints them."""
    with closing(ordered_map(lambda job: (cover(job), job), jobs, _FRAMES_AHEAD, threads=1)) as covered:
        yield from ordered_map(lambda each: (each[0](), each[1]), covered, _FRAMES_AHEAD, threads=1)


def _laid_out_as(raw: RawFrame, frame: AnonymizedFrame) -> AnonymizedFrame:
    return frame if len(raw.images) > 1 else AnonymizedFrame(frame.time_us, (side_by_side(frame),))


def _split(raw: RawFrame, eyes: int) -> RawFrame:
    if len(raw.images) == eyes:
        return raw
    return RawFrame(raw.time_us, tuple(map(np.ascontiguousarray, np.array_split(raw.images[0], eyes, axis=1))))


def _looks_like_stereo(image: np.ndarray) -> bool:
    """Whether the image looks like a side-by-side stereo pair: it is wide, and its halves correlate."""
    if image.shape[1] < _STEREO_FROM_ASPECT * image.shape[0]:
        return False
    small = cv2.resize(image, (128, 36), interpolation=cv2.INTER_AREA).astype(np.float32)
    left, right = np.hsplit(small - small.mean(axis=1, keepdims=True), 2)  # or sky over ground would match alone
    return bool(
        left.std() > 3 and cv2.matchTemplate(right, left[2:-2, 10:-10], cv2.TM_CCOEFF_NORMED).max() > _STEREO_LIKENESS
    )
