"""Opening a bag with the reader for its kind, and salvaging one that is damaged."""

from __future__ import annotations

from collections import deque
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Collection, Iterator

import yaml
import zstandard
from mcap.reader import NonSeekingReader

from veilwing.anonymizer.footage.bags.bag import Bag, opened_reader
from veilwing.anonymizer.footage.bags.bag_format import INDEX_KEY, parts_of, read_index
from veilwing.anonymizer.footage.bags.errors import Damaged, as_damage
from veilwing.anonymizer.footage.bags.protobuf_bag import ProtobufBag
from veilwing.anonymizer.footage.bags.salvage import rebuild
from veilwing.anonymizer.footage.kinds import BAG_INDEX
from veilwing.core.errors import InputError


@contextmanager
def opened_bag(
    path: Path, dropped_topics: Collection[str], keep_location: bool, salvage: bool, lost: list[str]
) -> Iterator[Bag | ProtobufBag]:
    """Yields the bag. With `salvage`, a damaged one is rebuilt in a private folder, and `lost` gets a sentence."""
    with TemporaryDirectory(prefix="veilwing-salvage-") as scratch:
        readable = path
        if salvage and _is_damaged(path):
            if path.is_dir():
                readable = Path(scratch)
                lost += _rebuild_folder(path, readable)
            else:
                readable = Path(scratch, "whole" + (path.suffix.lower() if path.suffix != ".active" else ".bag"))
                lost.append(rebuild(path, readable))
        kind = ProtobufBag if _is_foreign(readable) else Bag
        yield kind(readable, path, dropped_topics, keep_location)


def _rebuild_folder(damaged: Path, whole: Path) -> list[str]:
    """Fills `whole` with the readable parts of a ROS 2 bag and their index. Returns a sentence for each loss."""
    with as_damage(damaged):
        index, parts = read_index(damaged), parts_of(damaged)
    lost, kept = [], []
    for part in parts:
        readable = whole / part.name.removesuffix(".zstd")
        try:
            if part.suffix == ".zstd":
                loss = _rebuild_compressed(part, readable)
            elif _is_damaged(part):
                loss = rebuild(part, readable)
            else:
                loss = None
                readable.symlink_to(part.absolute())
            kept.append(readable.name)
        except InputError:
            loss = f"{part} has no message that can be read, and is left out."
        if loss:
            lost.append(loss)
    if not kept:
        raise InputError(f"{damaged} has no message that can be read, so --salvage has nothing to write.")
    index["relative_file_paths"] = kept
    if str(index.get("compression_mode")).lower() == "file":
        index.update(compression_mode="", compression_format="")
    (whole / BAG_INDEX).write_text(yaml.safe_dump({INDEX_KEY: index}))
    return lost


def _rebuild_compressed(part: Path, whole: Path) -> str | None:
    """Decompresses as much of a part as there is, and rebuilds that if it is not all."""
    with suppress(OSError, zstandard.ZstdError), part.open("rb") as source, whole.open("wb") as target:
        zstandard.ZstdDecompressor().copy_stream(source, target)
    if not _is_damaged(whole):
        return None
    cut = whole.with_name(f"cut-{whole.name}")
    with suppress(FileNotFoundError):
        whole.rename(cut)
    return rebuild(cut, whole).replace(str(cut), str(part))


def _is_foreign(path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() != ".mcap":
        return False
    with path.open("rb") as file, as_damage(path):
        return NonSeekingReader(file).get_header().profile != "ros2"


def _is_damaged(path: Path) -> bool:
    try:
        if _is_foreign(path):
            with path.open("rb") as file, as_damage(path):
                deque(NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False), maxlen=0)
        else:
            with opened_reader(path, path) as reader, as_damage(path):
                deque(reader.messages(), maxlen=0)
    except Damaged:
        return True
    return False
