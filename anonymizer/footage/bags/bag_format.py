"""How a bag is stored: its container, its compression and its splits, which its anonymized copy keeps."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import yaml
from mcap.reader import SeekingReader
from rosbags.highlevel import AnyReader
from rosbags.rosbag1.reader import decompressors

from veilwing.anonymizer.footage.kinds import BAG_INDEX

INDEX_KEY = "rosbag2_bagfile_information"


@dataclass(frozen=True)
class BagFormat:
    """A bag's storage."""

    storage: str  # ".bag", ".db3" or ".mcap"
    compression: str  # "bz2" or "lz4" in ROS 1; "file", "message" or "storage" in ROS 2; else "none"
    splits_ns: Sequence[int] = ()  # the time at which each part but the first begins


def read_index(folder: Path) -> dict[str, Any]:
    """The content of a ROS 2 bag's index."""
    return dict(yaml.safe_load((folder / BAG_INDEX).read_bytes())[INDEX_KEY])


def parts_of(path: Path) -> list[Path]:
    """The files that hold a bag's messages."""
    return [path] if path.is_file() else [path / Path(name).name for name in read_index(path)["relative_file_paths"]]


def format_of(path: Path, reader: AnyReader, target: Path) -> BagFormat:
    """The format in which the bag at `path`, which `reader` has open, is to be written to `target`."""
    if not reader.is2:
        chunk = next(iter(reader.readers[0].chunks.values()), None)  # type: ignore[union-attr]
        names = [name for name, function in decompressors.items() if chunk and function is chunk.decompressor]
        return BagFormat(".bag", names[0] if names else "none")
    if path.is_file():
        storage = target.suffix.lower()
        return BagFormat(storage, "storage" if storage == ".mcap" and _has_compressed_chunks(path) else "none")
    index, first = read_index(path), next(iter(parts_of(path)), path)
    storage = ".mcap" if index["storage_identifier"] == "mcap" else ".db3"
    mode = (index.get("compression_mode") or "none").lower()
    starts_ns = sorted(each["starting_time"]["nanoseconds_since_epoch"] for each in index.get("files") or ())
    if target.suffix.lower() == storage:  # one file, for which there is no index to name a mode or parts
        mode, starts_ns = "none", []
    return BagFormat(storage, "storage" if mode == "none" and _has_compressed_chunks(first) else mode, starts_ns[1:])


def attachments_and_metadata(path: Path) -> set[str]:
    """A phrase for each attachment and metadata record in a bag's MCAP files, but for rosbag2's own index."""
    names = set()
    for part in (each for each in parts_of(path) if each.suffix.lower() == ".mcap"):
        with part.open("rb") as file:
            reader = SeekingReader(file)
            names |= {f"the attachment {each.name}" for each in reader.iter_attachments()}
            names |= {f"the metadata record {each.name}" for each in reader.iter_metadata() if each.name != "rosbag2"}
    return names


def _has_compressed_chunks(path: Path) -> bool:
    if path.suffix.lower() != ".mcap":
        return False
    with path.open("rb") as file:
        summary = SeekingReader(file).get_summary()
    return bool(summary and any(each.compression for each in summary.chunk_indexes))
