"""Anonymizing a bag's image topics, whatever its container and serialization.

Each topic is read by itself, twice, and its messages are handed out as the caller reaches them in the whole bag.
"""

from __future__ import annotations

from array import array
from collections import deque
from dataclasses import dataclass, replace
from typing import Any, Callable, Collection, Iterator, NamedTuple

import numpy as np

from veilwing.anonymizer.footage.bags.depth_messages import depth_decoder, is_depth
from veilwing.anonymizer.footage.bags.errors import Damaged, undecodable
from veilwing.anonymizer.footage.bags.image_messages import picture_decoder
from veilwing.anonymizer.footage.bags.video_messages import codec_of, video_frames
from veilwing.anonymizer.footage.data_sets.layouts import right_of
from veilwing.anonymizer.footage.depth import boxes_at, without_faces
from veilwing.anonymizer.footage.planning.plan import Plan
from veilwing.anonymizer.footage.streams import SecondPass, Streams
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame

_SAME_EXPOSURE_NS = 5_000_000
_PARALLAX = 0.06  # of the image's width: 5 cm between two cameras, at half a metre

Read = Callable[[str], Iterator[tuple[int, Any]]]  # gives a topic's messages, each with the time it was logged


class _Picture(NamedTuple):
    number: int  # of its message within the topic
    logged_ns: int
    stamp_ns: int
    decoded: Any


@dataclass(frozen=True)
class _Camera:
    """A colour topic whose first pass is done."""

    plan: Plan | None  # with the times of the frames' stamps
    eye: int
    frame_id: str


class ImageTopics:
    """The image topics of one bag. `names` are those whose tracks can be edited: a stereo pair has its left's."""

    def __init__(self, label: str, topics: Collection[str], read: Read, lenses: dict[str, np.ndarray]) -> None:
        """`lenses` has the camera matrix for each frame ID, in units of the image's size."""
        self.dropped: set[str] = set()
        self._label, self._read, self._lenses = label, read, lenses
        self._first = {topic: first[1] for topic in sorted(topics) if (first := next(read(topic), None))}
        colour = [topic for topic, message in self._first.items() if not is_depth(topic, message)]
        self._sizes = {topic: next(self._pictures(topic)).decoded.image.shape[:2] for topic in colour}
        pairs = {each: right for each in colour if self._sizes.get(right := right_of(each) or "") == self._sizes[each]}
        self._groups = {
            each: [each, pairs[each]] if each in pairs else [each] for each in colour if each not in pairs.values()
        }
        self.names = list(self._groups)
        self.left_of: dict[str | None, str] = {right: left for left, right in pairs.items()}
        self._cameras: dict[str, _Camera] = {}
        self._outputs: dict[str, tuple[Iterator[None], deque[tuple[int, Any]]]] = {}
        self._handed_out = dict.fromkeys(colour, 0)

    def plan(self, streams: Streams) -> None:
        """Makes the first pass over every colour topic."""
        for name, group in self._groups.items():
            stamps_us = array("q")
            second = streams.first_pass((raw for raw, _ in self._frames(group, stamps_us)), name)
            plan = second.plan and replace(second.plan, times_us=np.array(stamps_us))
            queues = [deque[tuple[int, Any]]() for _ in group]
            concealing = self._concealed(group, second, queues)
            for eye, topic in enumerate(group):
                is_side_by_side = plan and plan.eyes > len(group)  # whose halves say nothing of a depth map's places
                self._cameras[topic] = _Camera(None if is_side_by_side else plan, eye, _frame_id(self._first[topic]))
                self._outputs[topic] = concealing, queues[eye]

    def output(self, topic: str, logged_ns: int, decode: Callable[[], Any]) -> Any:
        """The anonymized message in place of a topic's next, or None if it is left out. `decode` gives the original."""
        if topic not in self._outputs:
            return self.flattened(topic, logged_ns, decode())
        (concealing, queue), number = self._outputs[topic], self._handed_out[topic]
        self._handed_out[topic] += 1
        while not queue and next(concealing, True) is None:
            pass
        if queue and queue[0][0] == number:
            return queue.popleft()[1]
        self.dropped.add(f"the packets of {topic} that give no frame")
        return None

    def has_camera_for(self, cloud: Any) -> bool:
        """Whether a colour topic has the proportions of this organised cloud, and so may show the same view."""
        return any(_same_aspect(size, (cloud.height, cloud.width)) for size in self._sizes.values())

    def flattened(self, topic: str, logged_ns: int, message: Any) -> Any:
        """A depth map or an organised cloud, without the shape of the faces in the colour topic that is nearest."""
        try:
            depth = depth_decoder(message)(message, f"{self._label} {topic}")
        except InputError as error:
            raise undecodable(topic, str(error)) from error
        boxes, seen = self._boxes(topic, _stamp_ns(message, logged_ns), _frame_id(message), depth.metres.shape)
        self.dropped.add(f"{'all fine shape' if boxes is None else 'the shape of faces'} in {topic}")
        return depth.with_metres(without_faces(depth.metres, boxes, seen))

    def _boxes(
        self, topic: str, stamp_ns: int, frame_id: str, shape: tuple[int, ...]
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The faces' boxes in a depth map and, if it is another camera's, the box of that camera's view."""

        def nearness(other: str) -> tuple[bool, bool, int]:
            same = self._cameras[other].frame_id == frame_id, _same_aspect(self._sizes[other], shape)
            return *same, len(set(topic.split("/")) & set(other.split("/")))

        if (colour := max(self._cameras, key=nearness, default=None)) is None:
            return None, None
        camera, size = self._cameras[colour], np.tile(shape[::-1], 2)
        if (boxes := boxes_at(camera.plan, stamp_ns // 1000, camera.eye)) is None:
            return None, None
        shares = np.vstack([boxes / np.tile(self._sizes[colour][::-1], 2), (0, 0, 1, 1)])
        if frame_id != camera.frame_id and {frame_id, camera.frame_id} <= self._lenses.keys():
            matrix = self._lenses[frame_id] @ np.linalg.inv(self._lenses[camera.frame_id])
            moved = shares * np.tile(matrix.diagonal()[:2], 2) + np.tile(matrix[:2, 2], 2)
            return size * (moved[:-1] + (-_PARALLAX, 0, _PARALLAX, 0)), (size * moved[-1]).round()
        return (size * shares[:-1] if _same_aspect(self._sizes[colour], shape) else None), None

    def _concealed(self, group: list[str], second: SecondPass, queues: list[deque[tuple[int, Any]]]) -> Iterator[None]:
        for frame, pictures in second.concealed(self._frames(group, array("q"))):
            for picture, image, queue in zip(pictures, frame.images, queues):
                if picture:
                    queue.append((picture.number, picture.decoded.with_frame(replace(frame, images=(image,)))))
            yield

    def _frames(self, group: list[str], stamps_us: array[int]) -> Iterator[tuple[RawFrame, list[_Picture | None]]]:
        """Merges the topics by their stamps, added to `stamps_us`. An eye without a frame gets the other's."""
        topics = [self._pictures(topic) for topic in group]
        heads = [next(each, None) for each in topics]
        while waiting := [each for each in heads if each]:
            first = min(waiting, key=lambda each: each.stamp_ns)
            pictures = [each if each and _is_same_frame(each, first) else None for each in heads]
            stamps_us.append(first.stamp_ns // 1000)
            yield RawFrame(first.logged_ns // 1000, tuple((each or first).decoded.image for each in pictures)), pictures
            heads = [next(topic, None) if taken else head for topic, taken, head in zip(topics, pictures, heads)]

    def _pictures(self, topic: str) -> Iterator[_Picture]:
        name = f"{self._label} {topic}"
        keyed = (((number, time, _stamp_ns(each, time)), each) for number, (time, each) in enumerate(self._read(topic)))
        try:
            if codec := codec_of(self._first[topic]):
                yield from (_Picture._make((*key, each)) for key, each in video_frames(keyed, codec, name))
            else:
                yield from (_Picture(*key, picture_decoder(each)(each, name)) for key, each in keyed)
        except Damaged:
            raise
        except InputError as error:
            raise undecodable(topic, str(error)) from error


def _is_same_frame(picture: _Picture, first: _Picture) -> bool:
    is_simultaneous = picture.stamp_ns - first.stamp_ns <= _SAME_EXPOSURE_NS
    return is_simultaneous and picture.decoded.image.shape == first.decoded.image.shape


def _stamp_ns(message: Any, logged_ns: int) -> int:
    """The time of exposure, or else the time at which it was logged."""
    stamp = message.header.stamp if hasattr(message, "header") else getattr(message, "timestamp", None)
    return (stamp and stamp.sec * 10**9 + stamp.nanosec) or logged_ns


def _frame_id(message: Any) -> str:
    return str(getattr(getattr(message, "header", message), "frame_id", ""))


def _same_aspect(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    return abs(first[0] * second[1] / max(first[1] * second[0], 1) - 1) < 0.03
