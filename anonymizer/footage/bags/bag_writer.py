"""Writing a bag with the connections of another."""

from __future__ import annotations

from bisect import bisect_right
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Iterator, Sequence

import yaml
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, ConnectionExtRosbag2, MessageDefinitionFormat
from rosbags.rosbag2.metadata import dump_qos_v8
from rosbags.rosbag2.storage_mcap import McapWriter, Schema, write_schema

from veilwing.anonymizer.footage.bags.bag_format import INDEX_KEY, BagFormat, read_index
from veilwing.anonymizer.footage.bags.definitions import MessageType
from veilwing.anonymizer.footage.kinds import BAG_INDEX, SPLIT_MARK

_STORAGE_ENDINGS = (".db3", ".mcap")


class BagWriter:
    """Writes messages into the parts of a bag, each of which has every connection."""

    def __init__(
        self, folder: Path, form: BagFormat, name: str, kept: Sequence[tuple[Connection, MessageType | None]]
    ) -> None:
        self.parts: list[Path] = []  # a file in ROS 1, and a folder with one file in ROS 2
        self._folder, self._form, self._name, self._kept = folder, form, name, kept
        self._open_part()

    def write(self, source: Connection, time_ns: int, data: bytes) -> None:
        """Appends a message of one of the kept connections."""
        while len(self.parts) <= bisect_right(self._form.splits_ns, time_ns):
            self.writer.close()
            self._open_part()
        self.writer.write(self._copies[source.id], time_ns, data)

    def _open_part(self) -> None:
        form = self._form
        self.parts.append(self._folder / (f"{self._name}_{len(self.parts)}" if form.splits_ns else self._name))
        self.writer: rosbag1.Writer | rosbag2.Writer
        if form.storage == ".bag":
            self.writer = rosbag1.Writer(self.parts[-1])
            if form.compression != "none":
                self.writer.set_compression(rosbag1.Writer.CompressionFormat[form.compression.upper()])
        else:
            plugin = rosbag2.StoragePlugin.MCAP if form.storage == ".mcap" else rosbag2.StoragePlugin.SQLITE3
            self.writer = rosbag2.Writer(self.parts[-1], version=8, storage_plugin=plugin)  # the last that Humble reads
            self.writer.set_compression(
                rosbag2.CompressionMode[form.compression.upper()], rosbag2.CompressionFormat.ZSTD
            )
        self.writer.open()
        self._copies = {each.id: copy_connection(self.writer, each, known) for each, known in self._kept}


@contextmanager
def bag_writer(
    target: Path, form: BagFormat, kept: Sequence[tuple[Connection, MessageType | None]]
) -> Iterator[BagWriter]:
    """Yields a bag writer. It writes into a hidden folder, and `target` appears only when the bag is complete."""
    with TemporaryDirectory(prefix=".partial-", dir=target.parent) as name:
        bag = BagWriter(Path(name), form, target.name, kept)
        try:
            yield bag
        except BaseException:
            bag.writer.abort()
            raise
        bag.writer.close()
        made = _joined(bag.parts) if form.splits_ns else bag.parts[0]
        if made.is_dir() and target.suffix.lower() in _STORAGE_ENDINGS:
            [made] = made.glob(f"*{form.storage}")
        elif target.is_dir():
            target.replace(Path(name, ".replaced"))
        made.replace(target)


def _joined(parts: Sequence[Path]) -> Path:
    """Moves the files of several ROS 2 bags with the same connections into the first, and merges their indices."""
    whole, *others = map(read_index, parts)
    for part, index in zip(parts[1:], others):
        (part / index["files"][0]["path"]).rename(parts[0] / index["files"][0]["path"])
        for key in ("relative_file_paths", "files", "message_count"):
            whole[key] += index[key]
        for total, topic in zip(whole["topics_with_message_count"], index["topics_with_message_count"]):
            total["message_count"] += topic["message_count"]
    if filled := [each for each in whole["files"] if each["message_count"]]:
        first_ns, last_ns = (filled[at]["starting_time"]["nanoseconds_since_epoch"] for at in (0, -1))
        whole["starting_time"] = {"nanoseconds_since_epoch": first_ns}
        whole["duration"] = {"nanoseconds": last_ns + filled[-1]["duration"]["nanoseconds"] - first_ns}
    whole["custom_data"] = {SPLIT_MARK: "true"}
    (parts[0] / BAG_INDEX).write_text(yaml.safe_dump({INDEX_KEY: whole}))
    return parts[0]


def copy_connection(
    writer: rosbag1.Writer | rosbag2.Writer, source: Connection, message_type: MessageType | None
) -> Connection:
    """The writer's connection for `source`. A recorder may list the same one twice."""
    for each in writer.connections:
        if (each.topic, each.msgtype, each.ext) == (source.topic, source.msgtype, source.ext):
            return each
    definition, digest = source.msgdef.data, source.digest
    if isinstance(writer, rosbag1.Writer):
        return writer.add_connection(
            source.topic, source.msgtype, msgdef=definition, md5sum=digest, **source.ext._asdict()
        )
    if message_type is None:
        return _add_undefined(writer, source)
    return writer.add_connection(
        source.topic,
        source.msgtype,
        msgdef=definition or message_type.store.generate_msgdef(source.msgtype, ros_version=2)[0],
        rihs01=digest or message_type.store.hash_rihs01(source.msgtype),
        **source.ext._asdict(),
    )


def _add_undefined(writer: rosbag2.Writer, source: Connection) -> Connection:
    """Adds a connection without a definition, which `Writer.add_connection` cannot."""
    storage = writer.storage
    assert storage and isinstance(source.ext, ConnectionExtRosbag2)
    # A hash that came with an unusable definition is a hash of that, and not of the type.
    digest = source.digest if source.msgdef.format == MessageDefinitionFormat.NONE else ""
    connection = source._replace(id=len(writer.connections) + 1, digest=digest, msgcount=0, owner=writer)
    if isinstance(storage, McapWriter) and all(each.name != source.msgtype for each in storage.schemas):
        storage.schemas.append(Schema(len(storage.schemas) + 1, source.msgtype, "", ""))  # MCAP's "no schema"
        write_schema(storage.chunk.bio, storage.schemas[-1])
    storage.add_connection(connection, dump_qos_v8(source.ext.offered_qos_profiles))
    writer.connections.append(connection)
    writer.counts[connection.id] = 0
    return connection
