"""Writing video with PyAV."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Callable, Iterator

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import Colorspace
from av.video.stream import VideoStream
from PIL import Image

from veilwing.anonymizer.footage.video.formats import Container, Encoding, container_for, pixel_format
from veilwing.anonymizer.footage.video.reader import VideoReader, open_container, reformatter, top_8_bits
from veilwing.anonymizer.footage.video.side_tracks import SideTracks
from veilwing.anonymizer.footage.video.spherical import tag_as_equirectangular
from veilwing.core.errors import InputError
from veilwing.core.files import atomic_write
from veilwing.core.frames import AnonymizedFrame, side_by_side

_STREAM_NAMES = {"audio": "sound", "video": "cover art or other video", "subtitle": "subtitles"}
_COUNTING_MUXERS = ("avi", "mpeg", "mxf", "ogg", "asf", "h264", "hevc")  # whose frames have no free timestamps
_TICK = Fraction(1, 90_000)
_UNSTATED, _BT601 = 2, 6
_MATRICES = {1: "itu709", _UNSTATED: "itu601", 5: "itu601", _BT601: "itu601", 9: "bt2020"}  # by FFmpeg's numbers


@dataclass(frozen=True)
class VideoOptions:
    """How a video is encoded, and what it keeps of the source's other tracks."""

    encoding: Encoding = field(default_factory=Encoding)
    sound: bool = False
    telemetry: bool = False


@contextmanager
def video_writer(
    path: Path,
    rate: Fraction,
    options: VideoOptions | None = None,
    source: VideoReader | None = None,
    dropped: set[str] | None = None,
) -> Iterator[Callable[[int, np.ndarray], None]]:
    """Yields `write(time_us, image)`, for BGR of 8 or 16 bits. The file appears when the block ends well.

    It takes from `source` its depth, its projection, the meaning of its colours and the length of its last frame.
    What it cannot keep of the source is added to `dropped`.
    """
    options, dropped = options or VideoOptions(), set() if dropped is None else dropped
    kind = container_for(path, source.path, source.demuxers) if source else container_for(path)
    if kind.muxer == "gif" and rate > 100:
        raise InputError(f"{path} cannot hold {float(rate):.0f} frames a second. Write an MP4 instead.")
    with atomic_write(path) as partial:
        with av.open(str(partial.absolute()), "w", kind.muxer) as container, ExitStack() as inputs:
            pictures, tracks = _Pictures(container, kind, rate, options.encoding, source), None
            if source and (options.sound or options.telemetry):
                opened = inputs.enter_context(open_container(source.path))
                tracks = SideTracks(opened, container, path, options.sound, options.telemetry)

            def write(time_us: int, image: np.ndarray) -> None:
                pictures.write(time_us, image)
                if tracks:
                    tracks.copy_until(time_us / 1e6)

            yield write
            if not pictures.flush():
                partial.touch()
            elif tracks:
                tracks.copy_until(np.inf)
        if source:
            left_out = [name for index, name in source.other_streams.items() if not (tracks and index in tracks.kept)]
            dropped.update(_STREAM_NAMES.get(name, "data tracks") for name in left_out)
            if source.is_deep and not pictures.is_deep:
                dropped.add("the depth beyond 8 bits")
            if source.projection not in (None, "other") and kind.muxer in ("mp4", "mov"):
                tag_as_equirectangular(partial, str(source.projection))
            elif source.projection:
                dropped.add("the projection tag")


@contextmanager
def recording(
    path: Path,
    rate: Fraction,
    options: VideoOptions | None = None,
    source: VideoReader | None = None,
    dropped: set[str] | None = None,
) -> Iterator[Callable[[AnonymizedFrame], None]]:
    """Yields a function that writes anonymized frames, and nothing else, to a video. Stereo eyes go side by side."""
    with video_writer(path, rate, options, source, dropped) as write:
        yield lambda frame: write(frame.time_us, side_by_side(frame))


@contextmanager
def live_recording(path: Path, rate: Fraction) -> Iterator[Callable[[AnonymizedFrame], None]]:
    """Like `recording`, but as an MP4 in one-second fragments, so that it plays even if the program is killed."""
    options = {"movflags": "empty_moov", "frag_duration": "1000000", "flush_packets": "1"}
    with av.open(str(path.absolute()), "w", options=options) as container:
        pictures = _Pictures(container, container_for(path), rate, Encoding(), None, live=True)
        yield lambda frame: pictures.write(frame.time_us, side_by_side(frame))
        pictures.flush()


class _Pictures:
    def __init__(
        self,
        container: OutputContainer,
        kind: Container,
        rate: Fraction,
        encoding: Encoding,
        source: VideoReader | None,
        live: bool = False,
    ) -> None:
        self._container, self._is_gif, self.is_deep = container, kind.muxer == "gif", bool(source and source.is_deep)
        self._encoder = encoding.encoder(kind, self.is_deep)
        settings = encoding.settings(self._encoder, live)
        if kind.muxer == "avi":
            settings["bf"] = "0"  # it cannot say in which order to show frames
        stream = container.add_stream(self._encoder, rate, options=settings)
        assert isinstance(stream, VideoStream)
        if self._encoder == "libx265" and kind.muxer in ("mp4", "mov"):
            stream.codec_context.codec_tag = "hvc1"  # the only one that Apple's players take
        self._stream, self._tick = stream, 1 / rate if kind.muxer in _COUNTING_MUXERS else _TICK
        codec = stream.codec_context
        codec.time_base = self._tick
        matrix, codec.color_primaries, codec.color_trc = source.colours if source else (_BT601, _UNSTATED, _UNSTATED)
        self._matrix = codec.colorspace = matrix if hasattr(Colorspace, _MATRICES.get(matrix, "")) else _BT601
        self._source, self._reformat = source, reformatter()
        self._last_tick: int | None = None

    def write(self, time_us: int, image: np.ndarray) -> None:
        codec, now = self._stream.codec_context, round(time_us / self._tick / 10**6)
        if self._last_tick is None:
            codec.height, codec.width = image.shape[:2]
            codec.pix_fmt = pixel_format(self._encoder, codec.width, codec.height, self.is_deep)
            self.is_deep = str(codec.pix_fmt).endswith("10le")
        if self._is_gif:
            frame = _paletted(top_8_bits(image))
        else:
            wrap = av.VideoFrame.from_numpy_buffer if image.itemsize == 1 else av.VideoFrame.from_ndarray
            frame = wrap(np.ascontiguousarray(image), format="bgr24" if image.itemsize == 1 else "bgr48le")
            frame = self._reformat(
                frame, format=codec.pix_fmt, dst_colorspace=_MATRICES[self._matrix], dst_color_range="MPEG"
            )
        frame.time_base = self._tick
        frame.pts = self._last_tick = now if self._last_tick is None else max(now, self._last_tick + 1)
        self._encode(frame)

    def flush(self) -> bool:
        """False if nothing was written."""
        if self._last_tick is not None:
            self._encode(None)
        return self._last_tick is not None

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            if self._source and self._source.last_frame_us:
                last, length = (round(each / self._tick / 10**6) for each in self._source.last_frame_us)
                packet.duration = length if packet.pts == last else packet.duration
            self._container.mux(packet)


def _paletted(image: np.ndarray) -> av.VideoFrame:
    """Quantizes a frame with its own palette, since FFmpeg's fixed one is coarse."""
    picture = Image.fromarray(image[..., ::-1]).quantize()
    palette = np.full((256, 4), 255, np.uint8)
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(picture), palette), format="pal8")
