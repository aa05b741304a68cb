"""Recognising messages and text that tell where on Earth a recording was made."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Sequence

if TYPE_CHECKING:  # it needs rosbags, which is not on board
    from veilwing.anonymizer.footage.bags.definitions import Field


@lru_cache(maxsize=4096)
def words_of(name: str) -> frozenset[str]:
    """The lower-case words of a name in snake_case or CamelCase."""
    return frozenset(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))


COORDINATE_WORDS = words_of("lat lon lng latitude longitude ecef utm easting northing mgrs geohash lla llh")
# A receiver's raw observations and corrections give its position as surely as its fixes do.
_RECEIVER_WORDS = words_of("gps gnss navsat nmea rtcm ublox ubx novatel septentrio swiftnav geographic")
TOPIC_WORDS = COORDINATE_WORDS | _RECEIVER_WORDS | {"fix", "geo", "wgs"}
_BARE_NUMBERS = re.compile(r"std_msgs/msg/(?:Float|\w+MultiArray)|geometry_msgs/msg/(?:Point|Vector3|Pose)")
_GLOBAL_TYPE = re.compile(r"NavSat|GPS|GNSS|Geo(?:Point|Pose|Path|JSON)|(?:Global|Home)Pos|LocationFix")
# Vendor types with a position that neither their names nor, in a bag without definitions, their fields give away.
_VENDOR_TYPE = re.compile(
    r"px4_msgs/msg/(?:VehicleLocalPosition|VehicleCommand(?!Ack)|VehicleRoi|PositionSetpoint|FollowTarget|CameraCapture"
    r"|TransponderReport|OpenDroneIdSystem|NavigatorMissionItem|Dataman|UlogStream(?!Ack)|MavlinkTunnel)"
    r"|mavros_msgs/msg/(?:Mavlink|Tunnel|LogData|Waypoint(?!Reached)|ADSB|CameraImageCaptured|HilStateQuaternion"
    r"|TerrainReport|OpenDroneIDSystem|SimState|RTKBaseline)"
    r"|sbg_driver/msg/SbgEkfNav|vectornav\w*/msg/(?:Ins|Common)|applanix_msgs/"
)
_IN_TEXT = re.compile(
    rb"\$G[A-Z](?:GGA|RMC|GLL|GNS),"  # NMEA 0183
    rb"|(?:[Ll]at|LAT)(?:itude|ITUDE)?[^A-Za-z]{1,16}\d\.\d{3}"  # a log line, JSON, or a diagnostic's key and value
)
# A header's frame_id, after the zero bytes of its length: all that shows of a fix nested in an undefined type.
_RECEIVER_FRAME = re.compile(rb"\0\0\0[\w/]{0,64}?(?:gps|gnss|navsat|wgs84|ecef)[\w/]{0,64}\0", re.IGNORECASE)
# No local frame reaches this far from its origin, and UTM and ECEF coordinates always do.
_NEAREST_M, _FARTHEST_M = 1e5, 2.1e7


def is_location_type(msgtype: str, topic: str, fields: Sequence[Field] | None) -> bool:
    """Whether every message of a topic is taken for a global position. `fields` is None without a definition."""
    types = {msgtype, *(field.type for field in fields or ())}
    if any(_GLOBAL_TYPE.search(each) or _VENDOR_TYPE.match(each) or words_of(each) & _RECEIVER_WORDS for each in types):
        return True
    if fields is None:
        return bool(words_of(f"{msgtype} {topic}") & (TOPIC_WORDS | {"location"})) or "global_pos" in topic
    if any(words_of(field.name) & COORDINATE_WORDS for field in fields):
        return True
    # Bare numbers or bytes have only their topic to say what they are.
    return bool(_BARE_NUMBERS.match(msgtype) and words_of(topic) & TOPIC_WORDS)


def names_location(data: bytes, is_defined: bool) -> bool:
    """Whether a serialized message has a position inside, by its text alone."""
    return bool(_IN_TEXT.search(data) or (not is_defined and _RECEIVER_FRAME.search(data)))


def is_global(metres: Any) -> Any:
    """Whether a coordinate, or each in an array, can only be in a global frame."""
    return (abs(metres) > _NEAREST_M) & (abs(metres) < _FARTHEST_M)
