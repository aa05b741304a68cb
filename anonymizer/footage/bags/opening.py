"""Opening a bag with the reader for its kind, and salvaging one that is damaged."""

from __future__ import annotations

from collections import deque
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Collection, Iterator

from mcap.reader import NonSeekingReader, SeekingReader

from veilwing.anonymizer.footage.bags.bag import Bag, opened_reader
from veilwing.anonymizer.footage.bags.errors import Damaged, as_damage
from veilwing.anonymizer.footage.bags.protobuf_bag import ProtobufBag
from veilwing.anonymizer.footage.bags.salvage import rebuild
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
                raise InputError(f"{path} is damaged. Give --salvage each of its .mcap or .db3 files by itself.")
            readable = Path(scratch, "whole" + (path.suffix.lower() if path.suffix != ".active" else ".bag"))
            lost.append(rebuild(path, readable))
        kind = ProtobufBag if _is_foreign(readable) else Bag
        yield kind(readable, path, dropped_topics, keep_location)


def _is_foreign(path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() != ".mcap":
        return False
    with path.open("rb") as file, as_damage(path):
        return NonSeekingReader(file).get_header().profile != "ros2"


def _is_damaged(path: Path) -> bool:
    try:
        if _is_foreign(path):
            with path.open("rb") as file, as_damage(path):
                deque(SeekingReader(file, validate_crcs=True).iter_messages(), maxlen=0)
        else:
            with opened_reader(path, path) as reader, as_damage(path):
                deque(reader.messages(), maxlen=0)
    except Damaged:
        return True
    return False
