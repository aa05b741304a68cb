"""Filters colour and location out of the topics that are not image topics."""

from __future__ import annotations

from typing import Any

from veilwing.anonymizer.footage import location
from veilwing.anonymizer.footage.bags import colour
from veilwing.anonymizer.footage.bags.clouds import POINT_CLOUD, POINT_CLOUD2, cloud_coordinates, strip_cloud
from veilwing.anonymizer.footage.bags.definitions import MessageType, nested_messages
from veilwing.core.errors import InputError

_TRANSFORM = "geometry_msgs/msg/Transform"
_POINTS = ("geometry_msgs/msg/Point", "geometry_msgs/msg/Point32", "geometry_msgs/msg/Pose2D")
_TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


class TopicFilter:
    """Removes colour and global positions from one topic's messages. What holds neither passes byte for byte."""

    def __init__(self, topic: str, message_type: MessageType | None, keep_location: bool) -> None:
        fields = message_type.fields() if message_type else []
        self._topic, self._type, self._keep_location = topic, message_type, keep_location
        self._has_colour = colour.may_hold_colour(fields)
        self._has_coordinates = not keep_location and any(
            field.owner in (*_POINTS, _TRANSFORM, POINT_CLOUD2) for field in fields
        )
        self.removed: set[str] = set()  # as the summary names it

    def __call__(self, data: bytes) -> bytes | None:
        """The serialized message to write, or None to leave it out.

        Raises InputError, with a predicate for the topic as its text, if it has pixels that cannot be removed.
        """
        if self._type and (self._has_colour or self._has_coordinates):
            message = self._type.decode(data)
            is_changed = False
            if self._has_coordinates and self._type.name in _TF:
                is_changed = self._strip_transforms(message)
            if self._has_coordinates and _has_global_coordinates(message):
                self._note_location()
                return None
            if self._has_colour:
                is_changed |= self._strip_colour(message)
            if is_changed:
                data = self._type.encode(message)
            if self._type.name == POINT_CLOUD2:  # all that is left is numbers, which could pass for a signature
                return data
        if colour.contains_image(data, is_defined=self._type is not None):
            raise InputError("has pictures inside")
        if not self._keep_location and location.names_location(data, is_defined=self._type is not None):
            self._note_location()
            return None
        return data

    def _strip_transforms(self, message: Any) -> bool:
        """Removes only the global ones, so that the rest of the tf tree stays usable."""
        local = [each for each in message.transforms if not _has_global_coordinates(each)]
        if len(local) == len(message.transforms):
            return False
        message.transforms = local
        self._note_location()
        return True

    def _strip_colour(self, message: Any) -> bool:
        is_changed, marker_colours = False, set()
        for part, in_array in nested_messages(message):
            if part.__msgtype__ in (POINT_CLOUD, POINT_CLOUD2):
                is_changed = True
                if names := strip_cloud(part, self._keep_location):
                    self.removed.add(f"the colour of {self._topic} (point fields {' '.join(names)})")
                continue
            if colour.is_marker(part):
                marker_colours.add(id(part.color))  # one for a whole marker, also in a MarkerArray
            if id(part) not in marker_colours and colour.strip_colour(part, in_array):
                is_changed = True
                self.removed.add(f"the colour of {self._topic}")
        return is_changed

    def _note_location(self) -> None:
        self.removed.add(f"the location in {self._topic} (messages with a global position)")


def _has_global_coordinates(message: Any) -> bool:
    for part, _ in nested_messages(message):
        if part.__msgtype__ == POINT_CLOUD2:
            is_far = location.is_global(cloud_coordinates(part))
            if is_far.sum() > 0.1 * len(is_far):  # a few stray points are a sensor's noise
                return True
        elif part.__msgtype__ in (*_POINTS, _TRANSFORM):
            point = part.translation if part.__msgtype__ == _TRANSFORM else part
            if location.is_global(point.x) or location.is_global(point.y):
                return True
    return False
