"""The containers and codecs that video is written in."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from veilwing.core.errors import InputError, require_within, unknown_name

ENCODERS = {
    "h264": "libx264", "h265": "libx265", "vp9": "libvpx-vp9", "av1": "libsvtav1", "prores": "prores_ks",
    "ffv1": "ffv1",
}  # fmt: skip
_TEN_BIT = ("libx265", "libvpx-vp9", "libx264", "libsvtav1", "prores_ks", "ffv1")  # in order of preference
_H26X = ("libx264", "libx265")


class Container(NamedTuple):
    """A muxer of FFmpeg's, with the encoders that it can hold. The first is the default."""

    muxer: str
    encoders: tuple[str, ...]


_CONTAINERS = {
    ending: Container(muxer, encoders)
    for endings, muxer, encoders in (
        (".mp4 .m4v .lrv .lrf", "mp4", (*_H26X, "libvpx-vp9", "libsvtav1")),
        (".mov", "mov", (*_H26X, "prores_ks")),
        (".mkv", "matroska", tuple(ENCODERS.values())),
        (".avi", "avi", ("libx264", "ffv1")),
        (".ts .mts .m2ts", "mpegts", _H26X),
        (".webm", "webm", ("libvpx-vp9", "libsvtav1")),
        (".gif", "gif", ("gif",)),
        (".h264 .264", "h264", ("libx264",)),
        (".h265 .265 .hevc", "hevc", ("libx265",)),
        (".mpg .mpeg", "mpeg", ("mpeg2video",)),
        (".wmv .asf", "asf", ("wmv2",)),
        (".flv", "flv", ("libx264",)),
        (".ogv", "ogg", ("libvpx",)),
        (".mxf", "mxf", ("mpeg2video", "libx264")),
    )
    for ending in endings.split()
}
VIDEO_ENDINGS = tuple(_CONTAINERS)


@dataclass(frozen=True)
class Encoding:
    """The user's choice of codec, and the constant rate factor, of which a lower one is better."""

    codec: str | None = None
    quality: int = 18

    def __post_init__(self) -> None:
        if self.codec not in (None, *ENCODERS):
            raise unknown_name("codec", str(self.codec), ENCODERS)
        require_within("The quality", self.quality, 0, 51)

    def encoder(self, container: Container, is_deep: bool) -> str:
        """FFmpeg's encoder. For a source with over 8 bits, the default is one that keeps 10."""
        if self.codec is None:
            return next(each for each in (*_TEN_BIT * is_deep, *container.encoders) if each in container.encoders)
        if ENCODERS[self.codec] not in container.encoders:
            raise InputError(f"The output's container, {container.muxer}, cannot hold {self.codec}. Write an .mkv.")
        return ENCODERS[self.codec]

    def settings(self, encoder: str, is_live: bool = False) -> dict[str, str]:
        """The encoder's options. With `is_live`, each frame comes out as one packet, at once."""
        crf = {"crf": str(self.quality)}
        if encoder == "libx264" and is_live:
            return {**crf, "preset": "veryfast", "tune": "zerolatency"}
        if encoder == "libx264":  # with the macroblock tree, superfast makes files as small as veryfast does
            return {**crf, "preset": "superfast", "x264-params": "mbtree=1:rc-lookahead=5"}
        if encoder == "libx265":
            live = {"tune": "zerolatency"} if is_live else {}
            return {**crf, "preset": "superfast", "x265-params": "log-level=none:repeat-headers=1", **live}
        if encoder in ("mpeg2video", "wmv2"):  # which have a fixed quantizer instead
            return dict.fromkeys(("qmin", "qmax"), str(max(self.quality // 6, 1)))
        if encoder == "libvpx":  # whose rate factor is capped by a bit rate, and starts at 4
            return {"crf": str(max(self.quality, 4)), "b": "100M"}
        return {} if encoder in ("gif", "ffv1", "prores_ks") else crf


def pixel_format(encoder: str, width: int, height: int, is_deep: bool) -> str:
    """The pixel format to encode in. Halved chroma cannot hold an odd size in H.264 or H.265."""
    if encoder in ("gif", "prores_ks"):
        return "pal8" if encoder == "gif" else "yuv422p10le"
    chroma = "444" if (width % 2 or height % 2) and encoder in (*_H26X, "libvpx-vp9") else "420"
    return f"yuv{chroma}p" + ("10le" if is_deep and encoder in _TEN_BIT else "")


def container_for(target: Path, source: Path | None = None, demuxers: str = "") -> Container:
    """The container of an ending. Under an unknown ending that is also the source's, it is the source's own."""
    ending = target.suffix.lower()
    if ending in _CONTAINERS:
        return _CONTAINERS[ending]
    own = [each for each in _CONTAINERS.values() if each.muxer in demuxers.split(",")]
    if not (own and source and source.suffix.lower() == ending):
        raise InputError(f"The output {target} must end in one of: {' '.join(VIDEO_ENDINGS)}")
    return own[0]
