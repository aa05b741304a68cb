"""Writing video with PyAV."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Callable, Iterator

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.reformatter import Colorspace
from av.video.stream import VideoStream
from PIL import Image

from veilwing.anonymizer.footage.video_reader import VideoReader, open_container, reformatter
from veilwing.core.errors import InputError
from veilwing.core.files import atomic_write
from veilwing.core.frames import AnonymizedFrame, side_by_side

_H264_ENDINGS = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".ts", ".mts", ".m2ts")
_CODECS = {**dict.fromkeys(_H264_ENDINGS, "libx264"), ".webm": "libvpx-vp9", ".gif": "gif"}
VIDEO_ENDINGS = tuple(_CODECS)
_TICK = Fraction(1, 90_000)
_UNSTATED, _BT601 = 2, 6
_MATRICES = {1: "itu709", _UNSTATED: "itu601", 5: "itu601", _BT601: "itu601", 9: "bt2020"}  # by FFmpeg's numbers


@contextmanager
def video_writer(
    path: Path, rate: Fraction, quality: int = 18, source: VideoReader | None = None, sound: bool = False
) -> Iterator[Callable[[int, np.ndarray], None]]:
    """Yields `write(time_us, image)`. The file appears when the block ends well. `quality` is the CRF.

    It takes from `source` the meaning of its colours, the length of its last frame and, if asked, its sound.
    """
    if path.suffix.lower() == ".gif" and rate > 100:
        raise InputError(f"{path} cannot hold {float(rate):.0f} frames a second. Write an MP4 instead.")
    with atomic_write(path) as partial, av.open(str(partial.absolute()), "w") as container, ExitStack() as inputs:
        pictures, tracks = _Pictures(container, path.suffix.lower(), rate, quality, source), None
        if sound and source and "audio" in source.other_streams:
            tracks = _Sound(inputs.enter_context(open_container(source.path)), container, path)

        def write(time_us: int, image: np.ndarray) -> None:
            pictures.write(time_us, image)
            if tracks:
                tracks.copy_until(time_us / 1e6)

        yield write
        if not pictures.flush():
            partial.touch()
        elif tracks:
            tracks.copy_until(np.inf)


@contextmanager
def recording(
    path: Path, rate: Fraction, source: VideoReader | None = None, sound: bool = False
) -> Iterator[Callable[[AnonymizedFrame], None]]:
    """Yields a function that writes anonymized frames, and nothing else, to a video. Stereo eyes go side by side."""
    with video_writer(path, rate, source=source, sound=sound) as write:
        yield lambda frame: write(frame.time_us, side_by_side(frame))


@contextmanager
def live_recording(path: Path, rate: Fraction) -> Iterator[Callable[[AnonymizedFrame], None]]:
    """Like `recording`, but as an MP4 in one-second fragments, so that it plays even if the program is killed."""
    options = {"movflags": "empty_moov", "frag_duration": "1000000", "flush_packets": "1"}
    with av.open(str(path.absolute()), "w", options=options) as container:
        pictures = _Pictures(container, ".mp4", rate, 18, None, live=True)
        yield lambda frame: pictures.write(frame.time_us, side_by_side(frame))
        pictures.flush()


class _Pictures:
    def __init__(
        self,
        container: OutputContainer,
        ending: str,
        rate: Fraction,
        quality: int,
        source: VideoReader | None,
        live: bool = False,
    ) -> None:
        self._container, self._is_gif = container, ending == ".gif"
        # With the macroblock tree, superfast makes files as small as veryfast does.
        settings = {"crf": str(quality), "preset": "superfast", "x264-params": "mbtree=1:rc-lookahead=5"}
        if live:
            settings = {"crf": str(quality), "preset": "veryfast", "tune": "zerolatency"}
        if ending == ".avi":
            settings["bf"] = "0"  # it cannot say in which order to show frames
        if _CODECS[ending] != "libx264":
            settings = {} if self._is_gif else {"crf": str(quality)}
        stream = container.add_stream(_CODECS[ending], rate, options=settings)
        assert isinstance(stream, VideoStream)
        self._stream, self._tick = stream, 1 / rate if ending == ".avi" else _TICK  # AVI has no timestamps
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
            odd = codec.width % 2 or codec.height % 2  # which halved chroma cannot hold
            codec.pix_fmt = "pal8" if self._is_gif else "yuv444p" if odd else "yuv420p"
        if self._is_gif:
            frame = _paletted(image)
        else:
            frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), format="bgr24")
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


class _Sound:
    """Copies every sound track as it is, without its tags."""

    def __init__(self, source: InputContainer, target: OutputContainer, path: Path) -> None:
        self._target, self._packets = target, source.demux(source.streams.audio)
        try:
            copy: Callable[..., av.AudioStream] = getattr(
                target, "add_stream_from_template", target.add_stream
            )  # the second in PyAV 12
            self._copies = {each.index: copy(template=each) for each in source.streams.audio}
        except ValueError as error:
            raise InputError(f"{path} cannot hold this kind of sound. Give it the input's ending, or .mkv.") from error

    def copy_until(self, seconds: float) -> None:
        for packet in self._packets:
            if packet.dts is not None and packet.stream is not None:
                late = packet.dts * (packet.time_base or 0) > seconds
                packet.stream = self._copies[packet.stream.index]
                self._target.mux(packet)
                if late:
                    return


def _paletted(image: np.ndarray) -> av.VideoFrame:
    """Quantizes a frame with its own palette, since FFmpeg's fixed one is coarse."""
    picture = Image.fromarray(image[..., ::-1]).quantize()
    palette = np.full((256, 4), 255, np.uint8)
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(picture), palette), format="pal8")
