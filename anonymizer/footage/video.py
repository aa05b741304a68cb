"""Reading and writing video with PyAV."""

from __future__ import annotations

from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Callable, Iterator

import av
import numpy as np
from av.video.stream import VideoStream
from PIL import Image

from anonymizer.footage.pictures import refuse_if_huge
from veilwing_core.errors import InputError
from veilwing_core.files import written_whole
from veilwing_core.frames import AnonymizedFrame, RawFrame

_CODECS = {
    ".mp4": "libx264",
    ".m4v": "libx264",
    ".mov": "libx264",
    ".mkv": "libx264",
    ".avi": "libx264",
    ".webm": "libvpx-vp9",
    ".gif": "gif",
}
VIDEO_ENDINGS = tuple(_CODECS)
_TICK = Fraction(1, 90_000)
_SHORTFALL_S = 0.5


class VideoReader:
    """The first video stream, upright and with square pixels, as a player shows it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as stream:
            refuse_if_huge(path, stream.width, stream.height)
            self.rate = stream.average_rate or stream.guessed_rate or Fraction(30)
            self.frame_count = stream.frames or None

    def __iter__(self) -> Iterator[RawFrame]:
        with self._opened() as stream:
            seconds, size = None, None
            for index, frame in enumerate(stream.container.decode(stream)):  # type: ignore[attr-defined]
                # AVI has no timestamps, and those that FFmpeg makes up for it can be out of order.
                untimed = frame.time is None or stream.container.format.name == "avi"
                seconds = float(index / self.rate) if untimed else frame.time
                size = size or {"width": round(frame.width * (stream.sample_aspect_ratio or 1)), "height": frame.height}
                upright = np.rot90(frame.to_ndarray(format="bgr24", **size), round(getattr(frame, "rotation", 0) / 90))
                yield RawFrame(round(seconds * 1e6), (np.ascontiguousarray(upright),))
            if seconds is None:
                raise InputError(f"{self._path} has no frames.")
            self._refuse_if_cut_short(stream, seconds + max(1 / self.rate, frame.duration * frame.time_base))

    def _refuse_if_cut_short(self, stream: VideoStream, ended_s: float) -> None:
        """A decoder reaches the end of a truncated file without complaint."""
        stated_s = float((stream.duration or 0) * (stream.time_base or 0))
        if stream.container.format.name == "avi":  # whose duration FFmpeg scales to what is left
            stated_s = float(stream.frames / self.rate)
        elif "DURATION" in stream.metadata:  # where Matroska keeps it
            stated_s = float(np.dot([float(part) for part in stream.metadata["DURATION"].split(":")], (3600, 60, 1)))
        if stated_s - ended_s > _SHORTFALL_S:
            raise InputError(f"{self._path} is cut short: it ends at {float(ended_s):.1f} s of {stated_s:.1f} s.")

    @contextmanager
    def _opened(self) -> Iterator[VideoStream]:
        try:
            with av.open(str(self._path.absolute()), metadata_errors="ignore") as container:
                if not container.streams.video:
                    raise InputError(f"{self._path} has no video in it.")
                yield container.streams.video[0]
        except av.FFmpegError as error:
            raise InputError(f"{self._path} cannot be read as a video: {error.strerror}.") from error


@contextmanager
def video_writer(path: Path, rate: Fraction, quality: int = 18) -> Iterator[Callable[[int, np.ndarray], None]]:
    """Yields `write(time_us, image)`. The file appears when the block ends well. `quality` is the CRF."""
    codec = _CODECS[path.suffix.lower()]
    if codec == "gif" and rate > 100:
        raise InputError(f"{path} cannot hold {float(rate):.0f} frames a second. Write an MP4 instead.")
    with written_whole(path) as partial, av.open(str(partial.absolute()), "w") as container:
        # FFmpeg converts colours by BT.601; untold, players would assume BT.709 for a large picture.
        settings = {"crf": str(quality), "preset": "veryfast", "colorspace": "smpte170m"}
        if path.suffix.lower() == ".avi":
            settings["bf"] = "0"  # it cannot say in which order to show frames
        stream = container.add_stream(codec, rate, {} if codec == "gif" else settings)
        assert isinstance(stream, VideoStream)
        tick = 1 / rate if path.suffix.lower() == ".avi" else _TICK  # AVI has no timestamps
        stream.codec_context.time_base = tick
        last_tick = None

        def write(time_us: int, image: np.ndarray) -> None:
            nonlocal last_tick
            frame = _paletted(image) if codec == "gif" else av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.time_base, now = tick, round(time_us / tick / 10**6)
            if last_tick is None:
                stream.height, stream.width = image.shape[:2]
                odd = stream.width % 2 or stream.height % 2  # which halved chroma cannot hold
                stream.pix_fmt = "pal8" if codec == "gif" else "yuv444p" if odd else "yuv420p"
            frame.pts = last_tick = now if last_tick is None else max(now, last_tick + 1)
            container.mux(stream.encode(frame))

        yield write
        if last_tick is not None:
            container.mux(stream.encode())
        else:
            partial.touch()


def _paletted(image: np.ndarray) -> av.VideoFrame:
    """With a palette of its own; FFmpeg's fixed one is coarse."""
    picture = Image.fromarray(image[..., ::-1]).quantize()
    palette = np.full((256, 4), 255, np.uint8)
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(picture), palette), format="pal8")  # type: ignore[arg-type]


@contextmanager
def recording(path: Path, rate: Fraction) -> Iterator[Callable[[AnonymizedFrame], None]]:
    """A video file that takes anonymized frames and nothing else."""
    with video_writer(path, rate) as write:

        def record(frame: AnonymizedFrame) -> None:
            if not isinstance(frame, AnonymizedFrame):
                raise TypeError(f"Only an AnonymizedFrame can be recorded, not a {type(frame).__name__}.")
            write(frame.time_us, np.hstack(frame.images))

        yield record
