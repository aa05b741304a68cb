"""Reading video with PyAV."""

from __future__ import annotations

import os
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, SupportsFloat

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from veilwing.anonymizer.footage.pictures import refuse_if_huge
from veilwing.anonymizer.footage.video.spherical import projection_of
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame

_SHORTFALL_S = 0.5
_BARE_STREAMS = ("h264", "hevc")
# FFmpeg also plays text as video, and lists of other files.
_NOT_FOOTAGE = {"tty", "bin", "xbin", "adf", "idf", "concat", "hls", "dash", "imf", "sdp", "image2", "svg_pipe"}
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


def is_video(path: Path) -> bool:
    """Whether FFmpeg finds a video in the file itself."""
    with suppress(InputError), _opened(path):
        return True
    return False


class VideoReader:
    """Iterates over a file's video stream as BGR frames, upright and with square pixels, as a player shows it."""

    def __init__(self, path: Path, salvage: bool = False) -> None:
        """With `salvage`, damaged frames are left out, and `losses` says so once the frames have been read."""
        self.path, self._salvage = path, salvage
        with _opened(path) as stream:
            codec = stream.codec_context
            refuse_if_huge(path, codec.width, codec.height)
            rate = stream.average_rate or stream.guessed_rate or 30
            if stream.container.format.name in _BARE_STREAMS:  # whose demuxer always says 25
                rate = codec.framerate or rate
            self.rate = Fraction(rate.numerator, rate.denominator)
            self.frame_count = stream.frames or round((stream.container.duration or 0) / 1e6 * self.rate) or None  # type: ignore[attr-defined]
            self.colours = codec.colorspace, codec.color_primaries, codec.color_trc
            self.is_deep = bool(codec.format and max(each.bits for each in codec.format.components) > 8)
            self.demuxers = stream.container.format.name
            self.other_streams = {each.index: each.type for each in stream.container.streams if each is not stream}
        self.last_frame_us: tuple[int, int] | None = None  # its time and its length, once it has been read
        self.projection: str | None = None  # as from `projection_of`, once a frame has been read
        self.losses: list[str] = []

    def __iter__(self) -> Iterator[RawFrame]:
        for time_us, image in self.images():
            yield RawFrame(time_us, (top_8_bits(image),))

    def images(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yields each frame's time and its BGR image, which is uint16 if the stream `is_deep`."""
        with _opened(self.path) as stream:
            stream.codec_context.thread_type = "SLICE"  # with frame threads a decoder keeps its errors to itself
            seconds, size, offset = None, None, 0.0
            reformat = reformatter()
            losses: list[str] = []
            for index, frame in enumerate(_progressive(stream, self._decoded(stream, losses))):
                # AVI only counts its frames, and FFmpeg's times for those stored out of order are wrong.
                is_reordered = stream.container.format.name == "avi" and stream.codec_context.has_b_frames
                stamp = float(index / self.rate) if frame.time is None or is_reordered else frame.time
                if seconds is not None and stamp + offset < seconds:  # recordings joined end to end
                    offset = seconds + 1 / self.rate - stamp
                seconds = stamp + offset
                if size is None:
                    size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
                    self.projection, first = projection_of(frame), (frame.width, frame.height)
                is_resized = (frame.width, frame.height) != first
                fitted = _fitted(frame, stream.codec_context.sample_aspect_ratio, size) if is_resized else size
                pixels = "bgr48le" if self.is_deep else "bgr24"
                image = reformat(frame, *fitted, pixels, src_color_range=frame.color_range).to_ndarray()
                upright = np.rot90(_letterboxed(image, size), _quarter_turns(stream, frame))
                yield round(seconds * 1e6), np.ascontiguousarray(upright)
            if seconds is None:
                raise InputError(f"{self.path} has no frames.")
            length = getattr(frame, "duration", 0) * (frame.time_base or 0) or 1 / self.rate
            self.last_frame_us = round(seconds * 1e6), round(length * 1e6)
            if shortfall := self._shortfall(stream, seconds + max(1 / self.rate, length)):
                losses.append(self._tolerated(f"is cut short: {shortfall}"))
            self.losses = losses

    def _decoded(self, stream: VideoStream, losses: list[str]) -> Iterator[av.VideoFrame]:
        """The frames that decode without an error. Those that depend on a damaged one are left out too."""
        count, is_damaged = 0, False
        packets = stream.container.demux(stream)  # type: ignore[attr-defined]
        while True:
            try:
                if (packet := next(packets, None)) is None:
                    return
                frames = packet.decode()
            except av.FFmpegError:
                frames = [None]
            for frame in frames:
                is_bad = frame is None or frame.is_corrupt
                if is_bad and not is_damaged:
                    losses.append(
                        self._tolerated(f"is damaged at frame {count}") + " Frames up to the next keyframe are lost."
                    )
                is_damaged = is_bad or (is_damaged and not frame.key_frame)
                if not is_damaged:
                    count += 1
                    yield frame

    def _tolerated(self, damage: str) -> str:
        if not self._salvage:
            raise InputError(f"{self.path} {damage}. --salvage writes the part that can be read.")
        return f"{self.path} {damage}."

    def _shortfall(self, stream: VideoStream, ended_s: float) -> str | None:
        """What shows that a file is truncated. A decoder reaches the end of one without complaint."""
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
            return f"it ends at {float(ended_s):.1f} s of {stated_s:.1f} s"
        if stream.container.format.name == "gif":
            with self.path.open("rb") as file:
                file.seek(-2, os.SEEK_END)
                if b";" not in file.read():
                    return "it has no end mark"
        return None


def top_8_bits(image: np.ndarray) -> np.ndarray:
    """An image of 8 or 16 bits as uint8."""
    return image if image.itemsize == 1 else (image >> 8).astype(np.uint8)


@contextmanager
def _opened(path: Path) -> Iterator[VideoStream]:
    try:
        with open_container(path) as container:
            if not container.streams.video or container.format.name in _NOT_FOOTAGE:
                raise InputError(f"{path} has no video in it.")
            # Cover art and previews are video streams too, without a rate or of a smaller size.
            yield max(container.streams.video, key=lambda each: (bool(each.average_rate), each.codec_context.width))
    except av.FFmpegError as error:
        raise InputError(f"{path} cannot be read as a video: {error.strerror}.{_advice(path)}") from error


def _advice(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        if file.read(8)[4:] == b"ftyp":
            return " If it was cut off before its index was written, --salvage cannot help: rebuild that with untrunc."
    return ""


def _fitted(frame: av.VideoFrame, pixel_aspect: SupportsFloat | None, size: tuple[int, int]) -> tuple[int, int]:
    """The largest size within `size` that has the frame's own aspect."""
    width = frame.width * float(pixel_aspect or 1)
    zoom = min(size[0] / width, size[1] / frame.height)
    return max(round(zoom * width), 1), max(round(zoom * frame.height), 1)


def _letterboxed(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    spare = np.subtract((*size[::-1], 3), image.shape)
    return np.pad(image, np.column_stack([spare // 2, spare - spare // 2])) if spare.any() else image


def _quarter_turns(stream: VideoStream, frame: av.VideoFrame) -> int:
    degrees = getattr(frame, "rotation", None)
    if degrees is None:  # as in PyAV 12. Asked for what it lacks, a later one's stream can swallow a Ctrl-C
        degrees = getattr(stream, "side_data", {}).get("DISPLAYMATRIX", 0)
    return round(float(degrees) / 90)


def _progressive(stream: VideoStream, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Deinterlaces at the same frame rate. Combing would hide a moving face from the detector."""
    graph = None
    for frame in frames:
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
