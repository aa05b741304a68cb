"""MCAP files that are not from ROS 2, such as Foxglove's. Only protobuf messages are understood in them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Collection, Iterator

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.records import Channel, Message, Schema
from mcap.writer import CompressionType, Writer

from veilwing.anonymizer.footage.bags.bag_format import attachments_and_metadata
from veilwing.anonymizer.footage.bags.colour import COLOUR_WORDS, contains_image
from veilwing.anonymizer.footage.bags.errors import as_damage, undecodable
from veilwing.anonymizer.footage.bags.image_topics import ImageTopics
from veilwing.anonymizer.footage.location import COORDINATE_WORDS, is_global, names_location, words_of
from veilwing.anonymizer.footage.streams import Streams
from veilwing.core.errors import InputError
from veilwing.core.files import atomic_write

_IMAGE_TYPES = ("foxglove.CompressedImage", "foxglove.CompressedVideo", "foxglove.RawImage")
_COMPRESSIONS = {"zstd": CompressionType.ZSTD, "lz4": CompressionType.LZ4}


@dataclass(frozen=True)
class _Compressed:
    """Foxglove's CompressedImage or CompressedVideo, with the fields as they are named in ROS."""

    original: Any
    timestamp: SimpleNamespace
    frame_id: str
    data: np.ndarray
    format: str


@dataclass(frozen=True)
class _Raw:
    """Foxglove's RawImage, likewise."""

    original: Any
    timestamp: SimpleNamespace
    frame_id: str
    data: np.ndarray
    encoding: str
    width: int
    height: int
    step: int


class ProtobufBag:
    """An MCAP file to anonymize, with the interface of `Bag`."""

    def __init__(self, path: Path, label: Path, dropped_topics: Collection[str], keep_location: bool) -> None:
        self._path, self._label, self._keep_location = path, label, keep_location
        self.dropped: set[str] = set()
        self.undefined: set[str] = set()
        self._classes: dict[int, Any] = {}  # of the messages, by the id of each channel that is kept
        counts: dict[int, int] = {}
        self._channels: dict[int, tuple[Schema | None, Channel]] = {}
        for schema, channel, _ in self._messages():  # the summary need not list the channels
            self._channels[channel.id], counts[channel.id] = (schema, channel), counts.get(channel.id, 0) + 1
        for schema, channel in self._channels.values():
            if channel.topic in dropped_topics:
                self.dropped.add(f"the topic {channel.topic}")
            else:
                self._admit(schema, channel)
        self._image_ids = {key for key, kind in self._classes.items() if kind.DESCRIPTOR.full_name in _IMAGE_TYPES}
        topics = {self._channels[key][1].topic for key in self._image_ids}
        self.images = ImageTopics(str(label), topics, self._read, {})
        self.frame_count = sum(counts[key] for key in self._image_ids)

    def anonymize(self, target: Path, streams: Streams) -> None:
        """Writes the anonymized file, with the input's profile and compression."""
        if target.suffix.lower() != ".mcap":
            raise InputError(f"The output {target} must end in .mcap, since {self._label} is not from ROS 2.")
        self.images.plan(streams)
        with self._path.open("rb") as source, as_damage(self._label):
            reader = SeekingReader(source)
            profile, summary = reader.get_header().profile, reader.get_summary()
            self.dropped |= attachments_and_metadata(self._path)
        chunks = summary.chunk_indexes if summary else []
        compression = _COMPRESSIONS.get(chunks[0].compression if chunks else "", CompressionType.NONE)
        with atomic_write(target) as unfinished, unfinished.open("wb") as file:
            writer, copies = Writer(file, compression=compression), {}
            writer.start(profile, "veilwing")
            for key in self._classes:
                schema, channel = self._channels[key]
                assert schema
                schema_id = writer.register_schema(schema.name, schema.encoding, schema.data)
                copies[key] = writer.register_channel(channel.topic, channel.message_encoding, schema_id)
            for _, channel, message in self._messages():
                if channel.id in copies and (data := self._output(channel, message)) is not None:
                    writer.add_message(
                        copies[channel.id], message.log_time, data, message.publish_time, message.sequence
                    )
            writer.finish()
        self.dropped |= self.images.dropped

    def _admit(self, schema: Schema | None, channel: Channel) -> None:
        where = f"{self._label} {channel.topic}"
        if schema is None or (schema.encoding, channel.message_encoding) != ("protobuf", "protobuf"):
            why = f"{where} has the encoding '{channel.message_encoding}'" + ("" if schema else " and no schema")
            raise undecodable(channel.topic, f"{why}, and outside ROS 2's profile only protobuf can be checked")
        with as_damage(self._label):
            pool = descriptor_pool.DescriptorPool()
            for file in _in_order_of_dependency(descriptor_pb2.FileDescriptorSet.FromString(schema.data).file):
                pool.Add(file)
            descriptor = pool.FindMessageTypeByName(schema.name)
        fields = _fields(descriptor)
        is_location = schema.name == "foxglove.GeoJSON" or any(
            words_of(each.name) & COORDINATE_WORDS for each in fields
        )
        if is_location and not self._keep_location:
            self.dropped.add(f"the location in {channel.topic} ({schema.name})")
        elif schema.name not in _IMAGE_TYPES and any(map(_may_hold_pixels, fields)):
            raise undecodable(channel.topic, f"{where} is a {schema.name}, which may hold pictures")
        else:
            self._classes[channel.id] = message_factory.GetMessageClass(descriptor)

    def _output(self, channel: Channel, message: Message) -> bytes | None:
        if channel.id in self._image_ids:
            image = self.images.output(channel.topic, message.log_time, partial(self._image, channel, message))
            if image is None:
                return None
            image.original.DiscardUnknownFields()
            image.original.data = image.data.tobytes()
            if isinstance(image, _Raw):
                image.original.step = image.step
            return bytes(image.original.SerializeToString())
        if contains_image(message.data, is_defined=True):
            raise undecodable(channel.topic, f"{self._label} {channel.topic} has pictures inside")
        with as_damage(self._label):
            parsed = self._classes[channel.id].FromString(message.data)
        if not self._keep_location and (names_location(message.data, is_defined=True) or _has_global_point(parsed)):
            self.dropped.add(f"the location in {channel.topic} (messages with a global position)")
            return None
        parsed.DiscardUnknownFields()
        return bytes(parsed.SerializeToString())

    def _read(self, topic: str) -> Iterator[tuple[int, Any]]:
        for _, channel, message in self._messages([topic]):
            if channel.id in self._image_ids:
                yield message.log_time, self._image(channel, message)

    def _image(self, channel: Channel, message: Message) -> _Compressed | _Raw:
        with as_damage(self._label):
            own = self._classes[channel.id].FromString(message.data)
            stamp = SimpleNamespace(sec=own.timestamp.seconds, nanosec=own.timestamp.nanos)
            shared = own, stamp, own.frame_id, np.frombuffer(own.data, np.uint8)
            if hasattr(own, "format"):
                return _Compressed(*shared, own.format)
            return _Raw(*shared, own.encoding, own.width, own.height, own.step)

    def _messages(self, topics: list[str] | None = None) -> Iterator[tuple[Schema | None, Channel, Message]]:
        """Reads from front to back, since a valid file's summary may have an index and no channels."""
        with self._path.open("rb") as file, as_damage(self._label):
            yield from NonSeekingReader(file, validate_crcs=True).iter_messages(topics, log_time_order=False)


def _in_order_of_dependency(files: Collection[Any]) -> list[Any]:
    by_name, ordered = {file.name: file for file in files}, []

    def add(name: str) -> None:
        if file := by_name.pop(name, None):
            for dependency in file.dependency:
                add(dependency)
            ordered.append(file)

    for file in files:
        add(file.name)
    return ordered


def _fields(descriptor: Descriptor) -> list[FieldDescriptor]:
    """The fields of a type, and of every type nested in it."""
    types = [descriptor]
    for each in types:
        types += {field.message_type for field in each.fields if field.message_type and field.message_type not in types}
    return [field for each in types for field in each.fields]


def _may_hold_pixels(field: FieldDescriptor) -> bool:
    return field.type == FieldDescriptor.TYPE_BYTES or bool(words_of(field.name) & COLOUR_WORDS - {"color", "colour"})


def _has_global_point(message: Any) -> bool:
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            if any(map(_has_global_point, [value] if hasattr(value, "ListFields") else value)):
                return True
        elif field.name in ("x", "y") and isinstance(value, float) and is_global(value):
            return True
    return False
