"""The messages between the companion, the ground station and the simulator.

msgspec evaluates the annotations at run time, so they must be valid on Python 3.8.
"""

from typing import Any, Dict, List, Literal, Optional, Tuple, Union

import msgspec

from veilwing.core.calibration import StereoCalibration
from veilwing.core.camera import StereoCamera
from veilwing.hil.config import Fence, Point

Order = Literal["arm", "takeoff", "goto", "patrol", "hold", "return", "land"]


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class Hello(_Message, frozen=True):
    """The companion's first message on every connection, which describes its setup."""

    rig: Dict[str, str]
    fence: Fence
    patrol: List[Point]
    simulated: bool  # whether its camera is the simulator
    relay_port: Optional[int]  # where it listens for MAVLink, unless it has a serial line to the autopilot
    vision_delay_us: int  # from a frame until its pose goes to the autopilot, in flight without GPS


class Ping(_Message, frozen=True):
    """A keep-alive and clock request. `sent_us` is on the sender's clock."""

    sent_us: int


class Pong(_Message, frozen=True):
    """The companion's reply to a `Ping`, for measuring the round trip and the clock offset."""

    sent_us: int
    clock_us: int  # the companion's clock, which also timestamps the video
    unix_s: float


class Command(_Message, frozen=True):
    """An operator's command. The target is in metres: Go to uses all of it, and Take off only `height`."""

    order: Order
    north: float = 0
    east: float = 0
    height: float = 1.5
    given_us: int = 0  # when it was issued, on the companion's clock; a stale command is refused


class Answer(_Message, frozen=True):
    """The companion's acceptance or refusal of a command, with an explanation for the operator."""

    order: Order
    accepted: bool
    text: str


class Status(_Message, frozen=True):
    """Periodic telemetry from the companion to the station, in metres and m/s."""

    connected: bool  # to the autopilot
    hil: bool
    armed: bool
    mode: str
    failsafe: bool
    battery: Optional[int]
    position: Tuple[float, float, float, float]  # north, east, height, and heading in degrees
    speed: float
    slam: Optional[Tuple[float, float, float]]  # north, east and height by SLAM, while it tracks
    doing: str
    problems: List[str]
    notice: str  # why the vehicle last did something that the operator had not commanded


class HistoryRequest(_Message, frozen=True):
    """Asks the companion for its `History`."""


class History(_Message, frozen=True):
    """The flight so far, for a station that connects late. Points are north, east and height in metres."""

    answers: List[Answer]  # the oldest first
    track: List[Point]  # the autopilot's estimate
    slam_track: List[Point]
    target: Optional[Point]  # of the last Take off or Go to


class Video(_Message, frozen=True):
    """One anonymized frame as a JPEG, with the eyes side by side. `taken_us` is on the companion's clock."""

    taken_us: int
    eyes: int
    jpeg: bytes


class Seen(_Message, frozen=True):
    """Acknowledges one `Video`. The companion limits unacknowledged frames, so that none goes stale in a buffer."""


class PolicyName(msgspec.Struct, frozen=True):
    """What the companion needs to load a `Control` step's policy from its own disk."""

    module: str
    attribute: str
    path: str  # of its file, on the simulator's machine
    sha256: str  # of that file
    state: Optional[str] = None  # if `attribute` is a class: the object's attributes, as a Python literal


class Begin(_Message, frozen=True):
    """Starts a HIL session or, with `again`, resumes one after the link dropped out."""

    session: str
    seed: int
    camera: StereoCamera
    rate_hz: float
    gps: bool
    steps: Optional[List[Tuple[str, Dict[str, Any]]]]  # None where the station is to fly
    again: bool = False
    calibration: Optional[StereoCalibration] = None  # of frames that come unrectified


class Pixels(_Message, frozen=True):
    """An uncompressed BGR `uint8` frame of a HIL session."""

    time_us: int
    shape: Tuple[int, int, int, int]  # height, eyes, width, 3
    data: bytes


class Imu(_Message, frozen=True):
    """Simulated IMU samples, as the rows of `veilwing.core.imu`."""

    samples: List[List[float]]


class FaceBox(_Message, frozen=True):
    """The bounding box of a concealed face: x0, y0, x1 and y1 in pixels."""

    box: Tuple[float, float, float, float]
    paintable: bool


class Outcome(_Message, frozen=True):
    """The onboard pipeline's output for one frame of a HIL session."""

    time_us: int
    anonymized: Optional[Pixels] = None  # None if it was dropped
    faces: List[List[FaceBox]] = []
    pose: Optional[List[List[float]]] = None  # the left eye's pose in SLAM's map, as a homogeneous matrix
    seconds: Tuple[float, float, float] = (0, 0, 0)  # to detect, to conceal and for SLAM
    latency_us: Optional[int] = None  # from the frame's arrival at the companion until its pose


class Progress(_Message, frozen=True):
    """The state of the companion's `Pilot` and pipeline, sent periodically to the simulator in a HIL session."""

    wants_frames: bool = False
    flying: bool = False
    done: bool = False
    completed: float = 0
    failure: Optional[str] = None
    slam_failure: Optional[str] = None
    problems: List[str] = []
    error: Optional[str] = None  # why the session cannot go on


class End(_Message, frozen=True):
    """The simulator's request to end the HIL session."""


Message = Union[
    Hello,
    Ping,
    Pong,
    Command,
    Answer,
    Status,
    HistoryRequest,
    History,
    Video,
    Seen,
    Begin,
    Pixels,
    Imu,
    Outcome,
    Progress,
    End,
]
