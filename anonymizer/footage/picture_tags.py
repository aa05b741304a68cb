"""The tags that a picture keeps. They are rebuilt from a list of plain values, so no thumbnail can come along."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_PROJECTION = {"GPano": "http://ns.google.com/photos/1.0/panorama/"}
# Where drones put the gimbal's angles, RTK's accuracy and the lens's calibration.
_SURVEY = {"drone-dji": "http://www.dji.com/drone-dji/1.0/", "Camera": "http://pix4d.com/camera/1.0/"}
_LONGEST_VALUE, _XMP_IN_TIFF = 200, 700
_OF_CAMERA = (Base.Make, Base.Model, Base.DateTime)
_OF_EXPOSURE = (
    Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal, Base.ExposureTime, Base.FNumber,
    Base.ISOSpeedRatings, Base.FocalLength, Base.FocalLengthIn35mmFilm, Base.FocalPlaneXResolution,
    Base.FocalPlaneYResolution, Base.FocalPlaneResolutionUnit, Base.DigitalZoomRatio, Base.LensMake, Base.LensModel,
)  # fmt: skip


class PictureTags:
    """A 360° picture's projection and, with `keep_location`, the GPS and camera tags that photogrammetry needs."""

    def __init__(self, picture: Image.Image, keep_location: bool) -> None:
        """`picture` is from `open_picture`."""
        self._xmp = _kept_xmp(picture.info.get("xmp") or b"", {**_PROJECTION, **(_SURVEY if keep_location else {})})
        self._exif = _kept_exif(picture.getexif()) if keep_location else None

    def save_options(self, kind: str) -> dict[str, Any]:
        """The arguments of Pillow's `save` for its format `kind`."""
        options: dict[str, Any] = {"exif": self._exif.tobytes()} if self._exif else {}
        if self._xmp and kind == "PNG":
            options["pnginfo"] = PngImagePlugin.PngInfo()
            options["pnginfo"].add_itxt("XML:com.adobe.xmp", self._xmp.decode())
        elif self._xmp and kind == "TIFF":
            exif = self._exif or Image.Exif()
            exif[_XMP_IN_TIFF] = self._xmp
            options["exif"] = exif.tobytes()
        elif self._xmp:
            options["xmp"] = self._xmp
        return options


def _kept_exif(stored: Image.Exif) -> Image.Exif:
    kept, exposure = Image.Exif(), stored.get_ifd(IFD.Exif)
    kept.update(_short({tag: stored[tag] for tag in _OF_CAMERA if tag in stored}))
    for directory, tags in (
        (IFD.Exif, {tag: exposure[tag] for tag in _OF_EXPOSURE if tag in exposure}),
        (IFD.GPSInfo, stored.get_ifd(IFD.GPSInfo)),
    ):
        if tags:
            kept[directory] = _short(tags)
    return kept


def _short(tags: dict[Any, Any]) -> dict[Any, Any]:
    return {tag: value for tag, value in tags.items() if len(str(value)) <= _LONGEST_VALUE}


def _kept_xmp(packet: bytes | str, namespaces: dict[str, str]) -> bytes:
    text = packet.decode(errors="replace") if isinstance(packet, bytes) else packet
    # Some writers use the well-known prefixes without declaring them.
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in {**_PROJECTION, **_SURVEY}.items())
    body = re.sub(r"<\?.*?\?>|\0", "", text, flags=re.DOTALL)
    values = {}
    with suppress(ElementTree.ParseError):  # viewers ignore a broken packet too
        for element in ElementTree.fromstring(f"<packet {declarations}>{body}</packet>").iter():
            for name, value in [*element.items(), (element.tag, (element.text or "").strip())]:
                uri, _, key = name[1:].partition("}")
                for prefix, known in namespaces.items():
                    if value and uri.rstrip("/") == known.rstrip("/"):
                        values.update({f"xmlns:{prefix}": known, f"{prefix}:{key}": value})
    if not values:
        return b""
    root = ElementTree.Element("x:xmpmeta", {"xmlns:x": "adobe:ns:meta/"})
    rdf = ElementTree.SubElement(root, "rdf:RDF", {"xmlns:rdf": _RDF[1:-1]})
    ElementTree.SubElement(rdf, "rdf:Description", {"rdf:about": "", **_short(values)})
    return bytes(ElementTree.tostring(root))
