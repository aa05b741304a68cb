"""Rebuilding a damaged bag from the messages before the damage. The result still has the raw images."""

from __future__ import annotations

import sqlite3
import struct
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Iterator

from mcap import records
from mcap.stream_reader import StreamReader
from mcap.writer import Writer
from rosbags import rosbag1
from rosbags.rosbag1.reader import decompressors
from rosbags.typesys.msg import normalize_msgtype

from veilwing.core.errors import InputError

_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"  # the `op` of ROS 1's records


def rebuild(damaged: Path, whole: Path) -> str:
    """Writes what can be read of a bag's file to `whole`, and returns a sentence on what that is."""
    times_ns: list[int] = []
    with suppress(Exception):  # the damage, in whatever layer it shows
        {".mcap": _rebuild_mcap, ".db3": _rebuild_db3}.get(whole.suffix, _rebuild_ros1)(damaged, whole, times_ns)
    if not times_ns:
        raise InputError(f"{damaged} has no message that can be read, so --salvage has nothing to write.")
    seconds = (max(times_ns) - min(times_ns)) / 1e9
    return f"{damaged} is damaged. All but its first {len(times_ns)} messages, over {seconds:.1f} s, are lost."


def _rebuild_mcap(damaged: Path, whole: Path, times_ns: list[int]) -> None:
    with damaged.open("rb") as source, whole.open("wb") as target:
        writer, schemas, channels = Writer(target), {0: 0}, {}
        try:
            for each in StreamReader(source, validate_crcs=True).records:
                if isinstance(each, records.Header):
                    writer.start(each.profile, each.library)
                elif isinstance(each, records.Schema) and each.id not in schemas:
                    schemas[each.id] = writer.register_schema(each.name, each.encoding, each.data)
                elif isinstance(each, records.Channel) and each.id not in channels:
                    fields = each.topic, each.message_encoding, schemas[each.schema_id], each.metadata
                    channels[each.id] = writer.register_channel(*fields)
                elif isinstance(each, records.Message):
                    writer.add_message(channels[each.channel_id], each.log_time, each.data, each.publish_time)
                    times_ns.append(each.log_time)
                elif isinstance(each, records.Attachment):  # only its name, for the summary of what is dropped
                    writer.add_attachment(each.create_time, each.log_time, each.name, each.media_type, b"")
                elif isinstance(each, records.Metadata):
                    writer.add_metadata(each.name, each.metadata)
        finally:
            writer.finish()


def _rebuild_db3(damaged: Path, whole: Path, times_ns: list[int]) -> None:
    """SQLite refuses a file that is shorter than its header says, unless its schema is declared writable."""
    uri = f"{damaged.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as source, closing(sqlite3.connect(whole)) as target:
        source.execute("PRAGMA writable_schema = ON")
        tables = source.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall()
        try:
            for name, definition in sorted(tables, key=lambda table: table[0] == "messages"):
                target.execute(definition)
                quoted = '"' + name.replace('"', '""') + '"'
                for row in source.execute(f"SELECT * FROM {quoted}"):
                    target.execute(f"INSERT INTO {quoted} VALUES ({', '.join('?' * len(row))})", row)
                    if name == "messages":
                        times_ns.append(row[2])
        finally:
            target.commit()


def _rebuild_ros1(damaged: Path, whole: Path, times_ns: list[int]) -> None:
    """rosbags reads a ROS 1 bag only by its index, which a recorder writes last."""
    with damaged.open("rb") as source, closing(rosbag1.Writer(whole)) as writer:
        writer.open()
        source.readline()
        connections = {}
        for header, data in _ros1_records(source):
            if header["op"] == _CONNECTION and header["conn"] not in connections:
                about = {key: value.decode() for key, value in _ros1_fields(data).items()}
                connections[header["conn"]] = writer.add_connection(
                    header["topic"].decode(),
                    normalize_msgtype(about["type"]),
                    msgdef=about["message_definition"],
                    md5sum=about["md5sum"],
                    callerid=about.get("callerid"),
                    latching=int(about["latching"]) if "latching" in about else None,
                )
            elif header["op"] == _MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                writer.write(connections[header["conn"]], seconds * 10**9 + nanoseconds, data)
                times_ns.append(seconds * 10**9 + nanoseconds)


def _ros1_records(stream: BinaryIO) -> Iterator[tuple[dict[str, bytes], bytes]]:
    """The records of a chunk without compression follow its header, so they are found even if it is unfinished."""
    while header := _ros1_fields(_sized(stream)):
        if header["op"] != _CHUNK:
            yield header, _sized(stream)
        elif header["compression"] == b"none":
            stream.read(4)
        else:
            yield from _ros1_records(BytesIO(decompressors[header["compression"].decode()](_sized(stream))))


def _ros1_fields(data: bytes) -> dict[str, bytes]:
    stream = BytesIO(data)
    return {
        name.decode(): value for name, _, value in (each.partition(b"=") for each in iter(lambda: _sized(stream), b""))
    }


def _sized(stream: BinaryIO) -> bytes:
    size = int.from_bytes(stream.read(4), "little")
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
