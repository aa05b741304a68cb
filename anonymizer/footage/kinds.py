"""Which kind of footage a path is, and whether an output fits it."""

from __future__ import annotations

from pathlib import Path

from PIL import Image

from veilwing.anonymizer.footage.pictures import (
    PICTURE_ENDINGS,
    PICTURE_FORMATS,
    RAW_ENDINGS,
    files_under,
    picture_format,
    raw_file_error,
)
from veilwing.anonymizer.footage.video.formats import VIDEO_ENDINGS
from veilwing.anonymizer.footage.video.reader import is_video
from veilwing.core.errors import InputError

PICTURE, VIDEO, BAG = "picture", "video", "bag"
BAG_INDEX = "metadata.yaml"
SPLIT_MARK = "anonymized_by_veilwing"  # a key in the index of a split bag that was written here
_ROS2_ENDINGS, _COMPRESSED_PARTS = (".mcap", ".db3"), (".mcap.zstd", ".db3.zstd")


def is_bag_folder(path: Path) -> bool:
    """Returns whether a folder is a ROS 2 bag, judged by its metadata.yaml."""
    return (path / BAG_INDEX).is_file() and b"rosbag2_bagfile_information" in (path / BAG_INDEX).read_bytes()


def kind_of(path: Path) -> str | None:
    """Returns PICTURE, VIDEO or BAG, or None for a path that is none of them.

    The decoders decide. The ending only tells which of them is to explain a damaged file.
    """
    if path.is_dir():
        return BAG if is_bag_folder(path) else None
    name, ending = path.name.lower(), path.suffix.lower()
    if name.endswith((".bag", ".bag.active", *_ROS2_ENDINGS, *_COMPRESSED_PARTS)):
        return BAG
    # FFmpeg would take a damaged picture for a video of one frame.
    if ending in (*PICTURE_ENDINGS, *RAW_ENDINGS) or picture_format(path):
        return PICTURE
    return VIDEO if ending in VIDEO_ENDINGS or is_video(path) else None


def footage_under(folder: Path) -> list[Path]:
    """Every file, but with a ROS 2 bag's folder in place of its parts."""
    files = files_under(folder)
    bags = {path.parent for path in files if path.name == BAG_INDEX and is_bag_folder(path.parent)}
    return sorted({path.parent if path.parent in bags and _is_bag_part(path) else path for path in files})


def check_target(source: Path, target: Path, kind: str | None) -> None:
    """Raises InputError if `target` would overwrite the input or unrelated files, or cannot hold this `kind`."""
    here, there = source.resolve(), target.resolve()
    is_same = source.exists() and target.exists() and target.samefile(source)
    if is_same or here in there.parents or there in here.parents:
        raise InputError(f"The output {target} would overwrite the input, or lie in it.")
    if source.is_dir():
        if target.is_file() or (target.is_dir() and not _is_earlier_output(there)):
            raise InputError(f"The output {target} holds something other than an earlier output. Name a new folder.")
    elif kind is None:
        raise InputError(f"{source} is not a picture, a video or a bag that any decoder here knows.")
    elif source.suffix.lower() in RAW_ENDINGS:
        raise raw_file_error(source)
    elif source.name.lower().endswith(_COMPRESSED_PARTS):
        raise InputError(f"{source} is a part of a compressed bag. Give its folder, {source.resolve().parent}.")
    elif kind == BAG:
        fitting = _ROS2_ENDINGS if source.suffix.lower() in _ROS2_ENDINGS else (".bag",)
        if target.suffix.lower() not in (*fitting, source.suffix.lower()):
            raise InputError(f"The output {target} must end in one of: {' '.join(fitting)}")


def format_to_save(source: Path, target: Path) -> str:
    """Pillow's format for a picture's output. Under an unknown ending that is also the source's, it is its own."""
    ending = target.suffix.lower()
    found = PICTURE_FORMATS.get(ending) or (picture_format(source) if ending == source.suffix.lower() else None)
    Image.init()
    if found not in Image.SAVE:
        raise InputError(f"The output {target} must end in one of: {' '.join(PICTURE_ENDINGS)}")
    return str(found)


def _is_bag_part(path: Path) -> bool:
    return path.name == BAG_INDEX or path.name.endswith((*_ROS2_ENDINGS, *_COMPRESSED_PARTS))


def _is_earlier_output(folder: Path) -> bool:
    """A bag of one part is named after its folder, where ROS's own recorder numbers it. One of several says so."""
    names = {path.name for path in folder.iterdir()}
    if is_bag_folder(folder) and SPLIT_MARK.encode() in (folder / BAG_INDEX).read_bytes():
        return all(_is_bag_part(Path(name)) for name in names)
    return names <= {BAG_INDEX, *(folder.name + ending for ending in (*_ROS2_ENDINGS, *_COMPRESSED_PARTS))}
