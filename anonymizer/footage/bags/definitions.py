"""The definitions of a bag's message types. ROS 2 bags from before Iron store none."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import lru_cache
from typing import Any, Iterator

from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection, MessageDefinitionFormat, Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

# Some standard types, such as Marker and Range, changed between these.
_DISTRIBUTIONS = (Stores.ROS2_HUMBLE, Stores.ROS2_FOXY, Stores.LATEST)
_standard_types = lru_cache(maxsize=None)(get_typestore)


@dataclass(frozen=True)
class Field:
    """A field of the message type `owner`. For an array, `type` is that of its elements."""

    owner: str
    name: str
    type: str
    is_array: bool


@dataclass(frozen=True)
class MessageType:
    """A message type whose definition is known."""

    name: str
    store: Typestore
    is_ros2: bool

    def decode(self, data: bytes) -> Any:
        """Deserializes a message from CDR (ROS 2) or the ROS 1 wire format."""
        return (self.store.deserialize_cdr if self.is_ros2 else self.store.deserialize_ros1)(data, self.name)

    def encode(self, message: Any) -> bytes:
        """Serializes a message to CDR (ROS 2) or the ROS 1 wire format."""
        return bytes((self.store.serialize_cdr if self.is_ros2 else self.store.serialize_ros1)(message, self.name))

    def fields(self) -> list[Field]:
        """The fields of this type and of every type nested in it. Raises KeyError if one of those is undefined."""
        found, names = [], [self.name]
        for owner in names:
            for name, description in self.store.fielddefs[owner][1]:
                is_array = description[0] in (Nodetype.ARRAY, Nodetype.SEQUENCE)
                element: Any = description[1][0] if is_array else description
                is_nested = element[0] == Nodetype.NAME
                found.append(Field(owner, name, element[1] if is_nested else element[1][0], is_array))
                if is_nested and element[1] not in names:
                    names.append(element[1])
        return found


def message_type(reader: AnyReader, connection: Connection) -> MessageType | None:
    """Returns the bag's own definition, else a standard one that fits the topic's first message, else None."""
    if connection.msgdef.format != MessageDefinitionFormat.NONE:
        stored = MessageType(connection.msgtype, reader.typestore, reader.is2)
        # Some tools store an empty definition for a type that they do not know.
        if connection.msgdef.data.strip() or connection.msgtype == "std_msgs/msg/Empty":
            with suppress(KeyError):
                stored.fields()
                return stored
    first = next(iter(reader.messages([connection])), None)
    for store in map(_standard_types, _DISTRIBUTIONS):
        if connection.msgtype not in store.fielddefs:
            continue
        if connection.digest and connection.digest != store.hash_rihs01(connection.msgtype):
            continue
        with suppress(SerdeError):
            standard = MessageType(connection.msgtype, store, reader.is2)
            if first:
                standard.decode(first[2])
            return standard
    return None


def nested_messages(message: Any, in_array: bool = False) -> Iterator[tuple[Any, bool]]:
    """The message and each one inside it, with whether that lies in an array.

    What the caller removes from a message is not visited.
    """
    yield message, in_array
    for name in field_names(message):
        value = getattr(message, name)
        if is_dataclass(value):
            yield from nested_messages(value, in_array)
        elif isinstance(value, list) and value and is_dataclass(value[0]):
            for element in value:
                yield from nested_messages(element, True)


def field_names(message: Any) -> tuple[str, ...]:
    """Returns the names of a deserialized message's own fields."""
    return _field_names(message.__class__)


@lru_cache(maxsize=256)
def _field_names(message_class: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(message_class) if each.name != "__msgtype__")
