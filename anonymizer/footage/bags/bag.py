"""ROS 1 and ROS 2 bags and MCAP files: image topics are anonymized, and the others lose colour and global positions."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Collection, Iterator

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from veilwing.anonymizer.footage.bags.bag_format import attachments_and_metadata, format_of
from veilwing.anonymizer.footage.bags.bag_writer import bag_writer
from veilwing.anonymizer.footage.bags.clouds import POINT_CLOUD2, is_from_a_camera
from veilwing.anonymizer.footage.bags.colour import may_hold_pictures
from veilwing.anonymizer.footage.bags.definitions import MessageType, message_type
from veilwing.anonymizer.footage.bags.errors import as_damage, undecodable
from veilwing.anonymizer.footage.bags.image_messages import IMAGE_TYPES
from veilwing.anonymizer.footage.bags.image_topics import ImageTopics
from veilwing.anonymizer.footage.bags.topic_filter import TopicFilter
from veilwing.anonymizer.footage.location import is_location_type
from veilwing.anonymizer.footage.streams import Streams
from veilwing.core.errors import InputError

_CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


@contextmanager
def opened_reader(path: Path, label: Path) -> Iterator[AnyReader]:
    """Yields rosbags' reader, without any types but the bag's own. `label` is the bag's name in errors."""
    with ExitStack() as stack:
        with as_damage(label):
            reader = stack.enter_context(AnyReader([path], default_typestore=get_typestore(Stores.EMPTY)))
        yield reader


class Bag:
    """A bag to anonymize. Opening it decides what happens to each topic, and refuses one that cannot be made safe."""

    def __init__(self, path: Path, label: Path, dropped_topics: Collection[str], keep_location: bool) -> None:
        """`label` is the bag that the user has named, of which `path` may be a salvaged copy."""
        self._path, self._label, self._keep_location = path, label, keep_location
        self._types: dict[int, MessageType | None] = {}  # by the id of each connection that is kept
        self.dropped: set[str] = set()  # as the summary names it; complete after `anonymize`
        with opened_reader(path, label) as reader:
            for connection in reader.connections:
                if connection.topic in dropped_topics:
                    self.dropped.add(f"the topic {connection.topic}")
                else:
                    self._admit(reader, connection)
            kept = self._kept(reader)
            images = [each for each in kept if each.msgtype in IMAGE_TYPES]
            self.frame_count = sum(each.msgcount for each in images)
            self.undefined = {f"{each.topic} ({each.msgtype})" for each in kept if self._types[each.id] is None}
            lenses = self._lenses(reader)
        self.images = ImageTopics(str(label), {each.topic for each in images}, self._read, lenses)

    def anonymize(self, target: Path, streams: Streams) -> None:
        """Writes the anonymized bag to `target`, after a planning pass over each image topic."""
        self.images.plan(streams)
        with opened_reader(self._path, self._label) as reader:
            kept = self._kept(reader)
            filters = {each.id: TopicFilter(each.topic, self._types[each.id], self._keep_location) for each in kept}
            with as_damage(self._label):
                form = format_of(self._path, reader, target)
                self.dropped |= attachments_and_metadata(self._path)
            with bag_writer(target, form, [(each, self._types[each.id]) for each in kept]) as writer:
                for connection, time_ns, data in self._messages(reader, kept):
                    if connection.msgtype in IMAGE_TYPES:
                        image = self.images.output(connection.topic, time_ns, partial(self._decoded, connection, data))
                        output = None if image is None else self._type_of(connection).encode(image)
                    else:
                        output = self._filtered(filters[connection.id], connection, time_ns, bytes(data))
                    if output is not None:
                        writer.write(connection, time_ns, output)
        self.dropped.update(self.images.dropped, *(each.removed for each in filters.values()))

    def _admit(self, reader: AnyReader, connection: Connection) -> None:
        topic, msgtype = connection.topic, connection.msgtype
        is_foreign = getattr(connection.ext, "serialization_format", "cdr") != "cdr"
        with as_damage(self._label):
            known = None if is_foreign else message_type(reader, connection)
        fields = known.fields() if known else None
        if msgtype not in IMAGE_TYPES and not self._keep_location and is_location_type(msgtype, topic, fields):
            self.dropped.add(f"the location in {topic} ({msgtype})")
        elif is_foreign or (may_hold_pictures(msgtype, fields) and not (known and msgtype in IMAGE_TYPES)):
            raise undecodable(topic, f"{self._label} {topic} is a {msgtype}, which may hold pictures")
        else:
            self._types[connection.id] = known

    def _lenses(self, reader: AnyReader) -> dict[str, np.ndarray]:
        """The camera matrix of each frame ID, in units of the image's size, by its first CameraInfo."""
        lenses = {}
        for connection in (
            each for each in self._kept(reader) if each.msgtype == _CAMERA_INFO and self._types[each.id]
        ):
            for _, _, data in islice(self._messages(reader, [connection]), 1):
                info = self._decoded(connection, data)
                matrix = np.reshape(info.k if reader.is2 else info.K, (3, 3))
                if info.width and info.height and np.linalg.det(matrix) > 0:
                    lenses[info.header.frame_id] = matrix / [[info.width], [info.height], [1]]
        return lenses

    def _read(self, topic: str) -> Iterator[tuple[int, Any]]:
        with opened_reader(self._path, self._label) as reader:
            wanted = [each for each in reader.connections if each.topic == topic and each.msgtype in IMAGE_TYPES]
            for connection, time_ns, data in self._messages(reader, wanted):
                yield time_ns, self._decoded(connection, data)

    def _kept(self, reader: AnyReader) -> list[Connection]:
        return [each for each in reader.connections if each.id in self._types]

    def _type_of(self, connection: Connection) -> MessageType:
        known = self._types[connection.id]
        assert known, "a topic with pixels and without a definition is refused on opening"
        return known

    def _decoded(self, connection: Connection, data: bytes) -> Any:
        with as_damage(self._label):
            return self._type_of(connection).decode(data)

    def _filtered(self, topic_filter: TopicFilter, connection: Connection, time_ns: int, data: bytes) -> bytes | None:
        try:
            output = topic_filter(data)
        except (InputError, SerdeError) as error:
            why = error if isinstance(error, InputError) else f"has a message that is no {connection.msgtype}"
            raise undecodable(connection.topic, f"{self._label} {connection.topic} {why}") from error
        if output is None or connection.msgtype != POINT_CLOUD2:
            return output
        cloud = self._decoded(connection, output)
        if not (is_from_a_camera(cloud) and self.images.has_camera_for(cloud)):
            return output
        return self._type_of(connection).encode(self.images.flattened(connection.topic, time_ns, cloud))

    def _messages(self, reader: AnyReader, connections: list[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        with as_damage(self._label):
            yield from reader.messages(connections) if connections else ()  # to the reader, none means all
