"""H.264 and H.265 in a bag, where each message holds one packet."""

from __future__ import annotations

import re
from collections import OrderedDict
from dataclasses import replace
from fractions import Fraction
from typing import Any, Iterable, Iterator

import av
import numpy as np

from veilwing.anonymizer.footage.pictures import refuse_if_huge
from veilwing.anonymizer.footage.video.formats import Encoding, pixel_format
from veilwing.anonymizer.footage.video.reader import reformatter
from veilwing.core.errors import InputError
from veilwing.core.frames import AnonymizedFrame

_ENCODERS = {"h264": "libx264", "hevc": "libx265"}
_KEYFRAME_EVERY, _NOMINAL_HZ = 15, 30


def codec_of(message: Any) -> str | None:
    """Returns "h264" or "hevc" if the message is a packet of that codec. Publishers name a codec or its encoder."""
    name = getattr(message, "format", None) or getattr(message, "encoding", "")
    return "h264" if re.search("264|avc", name.lower()) else "hevc" if re.search("265|hevc", name.lower()) else None


class VideoFrameMessage:
    """One decoded frame in `image`, and the message that it is to be sent in."""

    def __init__(self, message: Any, image: np.ndarray, encoder: _Encoder) -> None:
        self._message, self.image, self._encoder = message, image, encoder

    def with_frame(self, frame: AnonymizedFrame) -> Any:
        """Returns a copy of the message that holds `frame`. Call it for every frame, in order."""
        packet = self._encoder(frame.images[0])
        flags = {"flags": int(packet.is_keyframe)} if hasattr(self._message, "flags") else {}
        return replace(self._message, data=np.frombuffer(bytes(packet), np.uint8), **flags)


def video_frames(messages: Iterable[tuple[Any, Any]], codec: str, name: str) -> Iterator[tuple[Any, VideoFrameMessage]]:
    """Decodes (key, message) pairs. A message that gives no frame, as before the first keyframe, is left out.

    The output has no reordered frames, so each frame takes the place of the earliest message that is left.
    """
    decoder: Any = av.CodecContext.create(codec, "r")
    decoder.thread_type = "SLICE"
    waiting: OrderedDict[int, tuple[Any, Any]] = OrderedDict()
    encoder, reformat, count = _Encoder(_ENCODERS[codec]), reformatter(), 0

    def decoded(packet: av.Packet | None) -> Iterator[tuple[Any, VideoFrameMessage]]:
        nonlocal count
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            waiting.pop(packet.pts if packet else -1, None)  # type: ignore[arg-type]
            return
        for frame in frames:
            refuse_if_huge(name, frame.width, frame.height)
            while waiting and next(iter(waiting)) < frame.pts and not (count and decoder.has_b_frames):
                waiting.popitem(last=False)
            if waiting:
                (key, message), count = waiting.popitem(last=False)[1], count + 1
                image = reformat(frame, format="bgr24", src_color_range=frame.color_range).to_ndarray()
                yield key, VideoFrameMessage(message, image, encoder)

    for number, (key, message) in enumerate(messages):
        if len(message.data):  # an empty packet would end the stream
            waiting[number], packet = (key, message), av.Packet(message.data.tobytes())
            packet.pts = number
            yield from decoded(packet)
    yield from decoded(None)
    if not count:
        raise InputError(f"{name} has no frame that can be decoded as {codec}")


class _Encoder:
    """Gives one packet for each image. A keyframe has the parameter sets, so that playback can start at any of them."""

    def __init__(self, name: str) -> None:
        self._name, self._reformat, self._frames = name, reformatter(), 0
        self._context: Any = None

    def __call__(self, image: np.ndarray) -> av.Packet:
        height, width = image.shape[:2]
        if self._context is None or (self._context.width, self._context.height) != (width, height):
            context: Any = av.CodecContext.create(self._name, "w")
            self._context = context
            context.width, context.height, context.pix_fmt = (
                width,
                height,
                pixel_format(self._name, width, height, False),
            )
            context.time_base, context.gop_size = Fraction(1, _NOMINAL_HZ), _KEYFRAME_EVERY
            context.options = Encoding().settings(self._name, is_live=True)
        frame = self._reformat(av.VideoFrame.from_ndarray(image, format="bgr24"), format=self._context.pix_fmt)
        frame.pts, self._frames = self._frames, self._frames + 1
        [packet] = self._context.encode(frame)
        return packet
