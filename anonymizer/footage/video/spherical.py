"""The projection tag of 360° video, which PyAV can read and cannot write."""

from __future__ import annotations

import os
import struct
import sys
from pathlib import Path
from typing import Any, BinaryIO

import av

# Google's Spherical Video RFC, version 1: a box of this UUID in the video track.
_UUID = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_XML = (
    '<?xml version="1.0"?><rdf:SphericalVideo xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
    'xmlns:GSpherical="http://ns.google.com/videos/1.0/spherical/"><GSpherical:Spherical>true</GSpherical:Spherical>'
    "<GSpherical:Stitched>true</GSpherical:Stitched><GSpherical:StitchingSoftware>Veilwing"
    "</GSpherical:StitchingSoftware><GSpherical:ProjectionType>equirectangular</GSpherical:ProjectionType>"
    "{}</rdf:SphericalVideo>"
)
_STEREO_MODES = {1: "left-right", 2: "top-bottom"}  # by FFmpeg's AVStereo3DType
_EQUIRECTANGULAR = 0


def projection_of(frame: av.VideoFrame) -> str | None:
    """A frame's stereo mode if it is equirectangular, as in "mono"; "other" for another projection; else None."""
    try:
        side_data: Any = frame.side_data  # whose keys are typed differently from one PyAV to the next
        stored = [side_data.get(name) for name in ("SPHERICAL", "STEREO3D")]
    except ValueError:  # the frame has side data of a type that this PyAV does not know
        return None
    if stored[0] is None:
        return None
    projection, stereo = (
        int.from_bytes(bytes(each or b"")[:4], sys.byteorder) for each in stored
    )  # their first fields
    return _STEREO_MODES.get(stereo, "mono") if projection == _EQUIRECTANGULAR else "other"


def tag_as_equirectangular(path: Path, stereo_mode: str) -> None:
    """Adds the tag to the first track of an MP4 or MOV file whose index comes last, so that no sample moves."""
    stereo = "" if stereo_mode == "mono" else f"<GSpherical:StereoMode>{stereo_mode}</GSpherical:StereoMode>"
    body = b"uuid" + _UUID + _XML.format(stereo).encode()
    box = struct.pack(">I", 4 + len(body)) + body
    with path.open("r+b") as file:
        movie = _seek_box(file, b"moov")
        track = _seek_box(file, b"trak")
        file.seek(sum(track))
        rest = file.read()
        file.seek(sum(track))
        file.write(box + rest)
        for start, size in (movie, track):
            file.seek(start)
            file.write(struct.pack(">I", size + len(box)))


def _seek_box(file: BinaryIO, kind: bytes) -> tuple[int, int]:
    """Moves to the content of the next box of this kind, and returns the box's start and size."""
    while True:
        start, (size, found) = file.tell(), struct.unpack(">I4s", file.read(8))
        if found == kind:
            return start, size
        file.seek(start + (struct.unpack(">Q", file.read(8))[0] if size == 1 else size), os.SEEK_SET)
