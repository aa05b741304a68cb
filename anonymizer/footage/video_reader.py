"""Reading video with PyAV."""

from __future__ import annotations

import os
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from veilwing.anonymizer.footage.pictures import refuse_if_huge
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame

_SHORTFALL_S = 0.5
# Before version 19, PyAV fails on tags that are not UTF-8, which many cameras write.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_container(source: Path | str, **options: Any) -> InputContainer:
    """Opens a file or a URL for reading, with `av.open`'s options."""
    # FFmpeg would take a relative name with a colon in it for a URL.
    return av.open(str(source.absolute()) if isinstance(source, Path) else source, "r", **_ANY_TAGS, **options)


def reformatter() -> Callable[..., av.VideoFrame]:
    """Returns a reusable pixel format converter.

    A frame's own is rebuilt on each call, and in later PyAV versions starts a thread per core.
    """
    reformat = VideoReformatter().reformat
    return partial(reformat, threads=1) if "threads" in (reformat.__doc__ or "") else reformat


class VideoReader:
    """Iterates over a file's video stream as BGR frames, upright and with square pixels, as a player shows it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as stream:
            codec = stream.codec_context
            refuse_if_huge(path, codec.width, codec.height)
            rate = stream.average_rate or stream.guessed_rate or 30
            self.rate = Fraction(rate.numerator, rate.denominator)
            self.frame_count = stream.frames or round((stream.container.duration or 0) / 1e6 * self.rate) or None  # type: ignore[attr-defined]
            self.colours = codec.colorspace, codec.color_primaries, codec.color_trc
            self.other_streams = {other.type for other in stream.container.streams if other.index != stream.index}
        self.last_frame_us: tuple[int, int] | None = None  # its time and its length, once it has been read

    def __iter__(self) -> Iterator[RawFrame]:
        with self._opened() as stream:
            stream.codec_context.thread_type = "SLICE"  # with frame threads a decoder keeps its errors to itself
            seconds, size, offset = None, None, 0.0
            reformat = reformatter()
            for index, frame in enumerate(_progressive(stream)):
                if frame.is_corrupt:
                    raise InputError(f"{self.path} is damaged at frame {index}.")
                # AVI only counts its frames, and FFmpeg's times for those stored out of order are wrong.
                is_reordered = stream.container.format.name == "avi" and stream.codec_context.has_b_frames
                stamp = float(index / self.rate) if frame.time is None or is_reordered else frame.time
                if seconds is not None and stamp + offset < seconds:  # recordings joined end to end
                    offset = seconds + 1 / self.rate - stamp
                seconds = stamp + offset
                size = size or (round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height)
                image = reformat(frame, *size, "bgr24", src_color_range=frame.color_range).to_ndarray()
                upright = np.rot90(image, _quarter_turns(stream, frame))
                yield RawFrame(round(seconds * 1e6), (np.ascontiguousarray(upright),))
            if seconds is None:
                raise InputError(f"{self.path} has no frames.")
            length = getattr(frame, "duration", 0) * (frame.time_base or 0) or 1 / self.rate
            self.last_frame_us = round(seconds * 1e6), round(length * 1e6)
            self._refuse_if_cut_short(stream, seconds + max(1 / self.rate, length))

    def _refuse_if_cut_short(self, stream: VideoStream, ended_s: float) -> None:
        """Raises InputError for a truncated file, whose end a decoder reaches without complaint."""
        stated_s = float((stream.duration or 0) * (stream.time_base or 0))
        if stream.container.format.name == "avi":  # whose duration FFmpeg scales to what is left
            stated_s = float(stream.frames / self.rate)
        elif "DURATION" in stream.metadata:  # where Matroska keeps it
            stated_s = float(np.dot([float(part) for part in stream.metadata["DURATION"].split(":")], (3600, 60, 1)))
        elif not stated_s:  # a Matroska file may keep that tag at its end, so the whole file's length must do
            with open_container(self.path) as container:
                stated_s = (container.duration or 0) / 1e6
                ends = (((each.pts or 0) + (each.duration or 0)) * (each.time_base or 0) for each in container.demux())
                ended_s = max(ended_s, float(max(ends)))
        if stated_s - ended_s > _SHORTFALL_S:
            raise InputError(f"{self.path} is cut short: it ends at {float(ended_s):.1f} s of {stated_s:.1f} s.")
        if stream.container.format.name == "gif":
            with self.path.open("rb") as file:
                file.seek(-2, os.SEEK_END)
                if b";" not in file.read():
                    raise InputError(f"{self.path} is cut short: it has no end mark.")

    @contextmanager
    def _opened(self) -> Iterator[VideoStream]:
        try:
            with open_container(self.path) as container:
                if not container.streams.video:
                    raise InputError(f"{self.path} has no video in it.")
                # Cover art and previews are video streams too, without a rate or of a smaller size.
                yield max(container.streams.video, key=lambda each: (bool(each.average_rate), each.codec_context.width))
        except av.FFmpegError as error:
            raise InputError(f"{self.path} cannot be read as a video: {error.strerror}.") from error


def _quarter_turns(stream: VideoStream, frame: av.VideoFrame) -> int:
    degrees = getattr(frame, "rotation", None)
    if degrees is None:  # as in PyAV 12. Asked for what it lacks, a later one's stream can swallow a Ctrl-C
        degrees = getattr(stream, "side_data", {}).get("DISPLAYMATRIX", 0)
    return round(float(degrees) / 90)


def _progressive(stream: VideoStream) -> Iterator[av.VideoFrame]:
    """Decodes and deinterlaces at the same frame rate. Combing would hide a moving face from the detector."""
    graph = None
    for frame in stream.container.decode(stream):  # type: ignore[attr-defined]
        if stream.container.format.name == "avi" and frame.dts is not None:
            frame.pts = frame.dts  # its place in the file; FFmpeg's guess is one frame late
        if frame.interlaced_frame and graph is None:
            graph = Graph()
            source = graph.add_buffer(
                width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
            )
            graph.link_nodes(
                source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink")
            ).configure()
        if graph is None:
            yield frame
        else:
            graph.push(frame)
            yield from _ready(graph)
    if graph is not None:
        graph.push(None)
        yield from _ready(graph)


def _ready(graph: Graph) -> Iterator[av.VideoFrame]:
    with suppress(av.BlockingIOError, av.EOFError):
        while True:
            yield graph.vpull()
