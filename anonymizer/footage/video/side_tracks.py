"""Copying a video's sound and telemetry tracks as they are."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from veilwing.core.errors import InputError

_TELEMETRY_TAGS = ("location", "location-eng", "com.apple.quicktime.location.ISO6709", "creation_time")
_TEXT_SUBTITLES = ("mov_text", "subrip", "srt", "ass", "ssa", "webvtt", "text")
_TELEMETRY_HANDLERS = ("GoPro MET", "DJI meta", "CameraMetadataMotion")
_PICTURE_SIGNATURES = (b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xe1", b"\xff\xd8\xff\xdb", b"\x89PNG")


class SideTracks:
    """The tracks beside the video that are asked for, without their tags. `kept` has their indices in the source."""

    def __init__(
        self, source: InputContainer, target: OutputContainer, path: Path, sound: bool, telemetry: bool
    ) -> None:
        self._target, self._copies = target, {}
        for stream in source.streams:
            if sound and stream.type == "audio":
                if not _can_hold(target, stream):
                    raise InputError(f"{path} cannot hold this kind of sound. Give it the input's ending, or .mkv.")
                self._copies[stream.index] = _copy_of(stream, target)
            elif telemetry and _is_telemetry(stream) and _can_hold(target, stream):
                self._copies[stream.index] = _copy_of(stream, target)
        if telemetry:
            target.metadata.update({key: source.metadata[key] for key in _TELEMETRY_TAGS if key in source.metadata})
        self.kept = set(self._copies)
        self._packets = source.demux([source.streams[index] for index in self.kept]) if self.kept else iter(())

    def copy_until(self, seconds: float) -> None:
        """Copies the packets up to a time."""
        for packet in self._packets:
            if packet.dts is None or packet.stream is None:
                continue
            if packet.stream.type != "audio" and any(each in bytes(packet) for each in _PICTURE_SIGNATURES):
                continue
            late = packet.dts * (packet.time_base or 0) > seconds
            packet.stream = self._copies[packet.stream.index]
            self._target.mux(packet)
            if late:
                return


def _is_telemetry(stream: Any) -> bool:
    """A DJI drone writes its telemetry as subtitles. A data track of another kind could hold pictures."""
    if stream.type == "subtitle":
        return bool(stream.codec_context and stream.codec_context.name in _TEXT_SUBTITLES)
    handler = stream.metadata.get("handler_name", "")
    return stream.type == "data" and (stream.name == "klv" or any(each in handler for each in _TELEMETRY_HANDLERS))


def _copy_of(stream: Any, target: OutputContainer) -> Any:
    copy: Any = getattr(target, "add_stream_from_template", target.add_stream)  # the second in PyAV 12
    return copy(template=stream)


def _can_hold(target: OutputContainer, stream: Any) -> bool:
    """Some muxers refuse a track only when they write their header, so it is tried on an empty file."""
    try:
        with av.open(BytesIO(), "w", target.format.name) as trial:
            _copy_of(stream, trial)
            trial.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True
