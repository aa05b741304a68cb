"""ROS 1 and ROS 2 bags and MCAP files: image topics are anonymized, and the others are copied byte for byte."""

from __future__ import annotations

import re
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Collection, Iterator

from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from anonymizer.footage.image_messages import DECODERS
from anonymizer.footage.streams import Streams
from veilwing_core.errors import InputError
from veilwing_core.frames import RawFrame

_HOLDS_PICTURES = re.compile(r"Image(?!Marker|Annotation)|Video|theora|FFMPEG|H26[45]", re.IGNORECASE)
_NESTS_PICTURES = re.compile(r"sensor_msgs/(msg/)?(Compressed)?Image\b")
# How an image names its encoding, for bags that do not say what their messages hold.
_NAMES_AN_ENCODING = re.compile(
    rb"\0\0\0(rgba?\d|bgra?\d|mono\d|\d\d?[USF]C\d|yuv4|yuyv|uyvy|bayer_|jpe?g\0|png\0|h26\d)"
)
_STORAGE_ENDINGS = (".db3", ".mcap")


class Bag:
    def __init__(self, path: Path, dropped_topics: Collection[str]) -> None:
        self._path, self._dropped = path, dropped_topics
        with self._opened() as reader:
            self.topics = set(reader.topics)
            kept = self._kept(reader)
            self.image_topics = sorted({each.topic for each in kept if each.msgtype in DECODERS})
            self.frame_count = sum(each.msgcount for each in kept if each.msgtype in DECODERS)
            for each in (each for each in kept if each.msgtype not in DECODERS):
                foreign = getattr(each.ext, "serialization_format", "cdr") != "cdr"
                if foreign or _HOLDS_PICTURES.search(each.msgtype) or _NESTS_PICTURES.search(each.msgdef.data):
                    raise self._undecodable(
                        each.topic, f"{path} {each.topic} is a {each.msgtype}, which may hold pictures"
                    )

    def anonymize(self, target: Path, streams: Streams) -> None:
        conceal = {topic: streams.surveyed(self._frames(topic), topic) for topic in self.image_topics}
        with ExitStack() as stack:
            reader = stack.enter_context(self._opened())
            writer = stack.enter_context(_writer(target, self._storage(target)))
            copies, serialize = _connections(reader, self._kept(reader), writer), reader.typestore.serialize_ros1
            for connection, time_ns, data in self._messages(reader, self._kept(reader)):
                if connection.msgtype in DECODERS:
                    message = self._decoded(reader, connection, data)
                    new = message.with_frame(conceal[connection.topic](RawFrame(time_ns // 1000, (message.image,))))
                    data = bytes((reader.typestore.serialize_cdr if reader.is2 else serialize)(new, connection.msgtype))
                elif not connection.msgdef.data and _NAMES_AN_ENCODING.search(data):
                    raise self._undecodable(connection.topic, f"{self._path} {connection.topic} has pictures inside")
                writer.write(copies[connection.id], time_ns, data)

    def _frames(self, topic: str) -> Iterator[RawFrame]:
        with self._opened() as reader:
            wanted = [each for each in reader.connections if each.topic == topic and each.msgtype in DECODERS]
            for connection, time_ns, data in self._messages(reader, wanted):
                yield RawFrame(time_ns // 1000, (self._decoded(reader, connection, data).image,))

    def _kept(self, reader: AnyReader) -> list[Connection]:
        return [each for each in reader.connections if each.topic not in self._dropped]

    def _storage(self, target: Path) -> str:
        inside = [path.name for path in self._path.iterdir()] if self._path.is_dir() else []
        return ".mcap" if any(".mcap" in name for name in inside) else ".db3" if inside else target.suffix.lower()

    def _decoded(self, reader: AnyReader, connection: Connection, data: bytes) -> Any:
        with self._as_damage():
            message = reader.deserialize(data, connection.msgtype)
        try:
            return DECODERS[connection.msgtype](message, f"{self._path} {connection.topic}")
        except InputError as error:
            raise self._undecodable(connection.topic, str(error)) from error

    def _undecodable(self, topic: str, why: str) -> InputError:
        return InputError(f"{why.rstrip('.')}. To leave it out: --drop-topic {topic}")

    def _messages(self, reader: AnyReader, connections: list[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        with self._as_damage():
            yield from reader.messages(connections) if connections else ()  # to the reader, none means all

    @contextmanager
    def _opened(self) -> Iterator[AnyReader]:
        with ExitStack() as stack:
            with self._as_damage():
                reader = stack.enter_context(AnyReader([self._path], default_typestore=get_typestore(Stores.LATEST)))
            yield reader

    @contextmanager
    def _as_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # from rosbags, SQLite, YAML or a decompressor
            raise InputError(f"{self._path} cannot be read as a bag: {error}") from error


@contextmanager
def _writer(target: Path, storage: str) -> Iterator[rosbag1.Writer | rosbag2.Writer]:
    """Writes into a hidden folder beside `target`, which appears only when it is whole."""
    with TemporaryDirectory(prefix=".partial-", dir=target.parent) as name:
        made = Path(name, target.name)
        plugin = rosbag2.StoragePlugin.MCAP if storage == ".mcap" else rosbag2.StoragePlugin.SQLITE3
        # Version 8 is the last that ROS 2 Humble reads.
        with (
            rosbag1.Writer(made) if storage == ".bag" else rosbag2.Writer(made, version=8, storage_plugin=plugin)
        ) as writer:
            yield writer
        if made.is_dir() and target.suffix.lower() in _STORAGE_ENDINGS:
            [made] = made.glob(f"*{storage}")
        elif target.is_dir():
            target.replace(Path(name, ".replaced"))
        made.replace(target)


def _connections(
    reader: AnyReader, kept: list[Connection], writer: rosbag1.Writer | rosbag2.Writer
) -> dict[int, Connection]:
    """The writer's connection for each of the reader's. A recorder may list the same one twice."""
    made: dict[str, Connection] = {}
    for each in kept:
        if (key := repr((each.topic, each.msgtype, each.ext))) in made:
            continue
        if isinstance(writer, rosbag1.Writer):
            details = {"msgdef": each.msgdef.data, "md5sum": each.digest}
        else:
            types = reader.typestore
            if each.msgtype not in types.fielddefs:  # bags from before ROS 2 Iron hold no definitions
                types.register(get_types_from_msg("", each.msgtype))
            definition = each.msgdef.data or types.generate_msgdef(each.msgtype, ros_version=2)[0]
            details = {"msgdef": definition, "rihs01": each.digest or types.hash_rihs01(each.msgtype)}
        made[key] = writer.add_connection(each.topic, each.msgtype, **details, **each.ext._asdict())  # type: ignore[arg-type]
    return {each.id: made[repr((each.topic, each.msgtype, each.ext))] for each in kept}
