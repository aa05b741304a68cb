"""The schema and loader of the companion computer's TOML configuration.

msgspec evaluates the annotations at run time, so they must be valid on Python 3.8.
"""

import os
from pathlib import Path
from typing import Any, List, Literal, Optional, Tuple, get_args, get_origin

import msgspec
import numpy as np
from typing_extensions import Annotated

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.core.camera import MOUNT, mounted_eyes
from veilwing.core.errors import InputError
from veilwing.core.formats import load_toml
from veilwing.core.plugins import is_plugin
from veilwing.core.pose import Pose
from veilwing.core.px4 import HOLD_ON_LOSS, LAND_ON_LOSS
from veilwing.hil.flight.plan import LOWEST_TAKEOFF_M
from veilwing.hil.mission.geodesy import PX4_SPHERE
from veilwing.hil.mission.mission import Mission, read_mission

SIMULATOR = "simulator"
LINK_PORT = 7460
_SLAM_SYSTEMS = ("auto", "orbslam3", "orbslam2", "none")
_DEVICE_LATENCY_FRAMES = 1.5  # a ZED's latency is one to two frames

Positive = Annotated[float, msgspec.Meta(gt=0, lt=1e6)]
Metres = Annotated[float, msgspec.Meta(gt=-1e6, lt=1e6)]
Degrees = Annotated[float, msgspec.Meta(ge=-180, le=180)]
Pixels = Annotated[int, msgspec.Meta(gt=0)]
Point = Tuple[Metres, Metres, Metres]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class CameraConfig(_Section, frozen=True):
    """The `[camera]` section: the image source, its calibration and its mounting on the body."""

    source: str = SIMULATOR
    size: Tuple[Pixels, Pixels] = (1344, 376)  # width and height requested from V4L2, both eyes side by side
    rate_hz: Positive = 15.0
    calibration: Optional[Path] = None  # a ZED's SN*.conf, or a Kalibr camchain
    focal_px: Optional[Positive] = None  # of a side-by-side pair that is already rectified
    baseline_m: Positive = 0.12
    mount: Point = (float(MOUNT[0]), float(MOUNT[1]), float(MOUNT[2]))  # in the body frame (FRD)
    pitch_deg: Degrees = 0.0  # positive down, like a scenario's camera_pitch
    roll_deg: Degrees = 0.0  # positive with the right side down
    yaw_deg: Degrees = 0.0  # positive to the right
    latency_s: Optional[Annotated[float, msgspec.Meta(ge=0, le=2)]] = None  # from exposure until the frame is read
    readout_ms: Optional[Annotated[float, msgspec.Meta(ge=0, le=100)]] = None  # of a rolling shutter

    def __post_init__(self) -> None:
        if self.calibration and self.focal_px:
            raise ValueError("Give calibration or focal_px, not both")

    @property
    def stereo(self) -> bool:
        """Whether the source delivers stereo pairs: it has a calibration or focal length, or is the simulator."""
        return bool(self.calibration or self.focal_px or self.source == SIMULATOR)

    @property
    def left_eye(self) -> Pose:
        """The left eye's pose in the body frame."""
        angles = np.radians([self.roll_deg, self.pitch_deg, self.yaw_deg])
        return mounted_eyes(np.array(self.mount), self.baseline_m, *angles)[0]

    @property
    def latency_us(self) -> int:
        """The capture latency: `latency_s` if set, else 1.5 frames for a V4L2 device and 0 for other sources."""
        usual_s = _DEVICE_LATENCY_FRAMES / self.rate_hz if self.source.startswith("/dev/") else 0
        return round(1e6 * (usual_s if self.latency_s is None else self.latency_s))


class SlamConfig(_Section, frozen=True):
    """The `[slam]` section: the SLAM system, its files and its memory limit."""

    system: str = "auto"  # or orbslam3, orbslam2, none, or the user's own as module:object
    orbslam2: Optional[Path] = None
    vocabulary: Optional[Path] = None
    map_mb: Positive = 1000  # memory growth that calls for a new map; ORB-SLAM never frees its map

    def __post_init__(self) -> None:
        if self.system not in _SLAM_SYSTEMS and not is_plugin(self.system):
            raise ValueError(
                f"There is no system '{self.system}'. Choose from: {', '.join(_SLAM_SYSTEMS)}, module:object"
            )


class AutopilotConfig(_Section, frozen=True):
    """The `[autopilot]` section: the MAVLink endpoint and the autopilot's source of position."""

    link: str = "udp:127.0.0.1:14540"
    position: Literal["gps", "slam"] = "gps"
    vision_delay_s: Annotated[float, msgspec.Meta(gt=0, le=0.2)] = 0.2  # PX4's EKF2_DELAY_MAX

    @property
    def vision_delay_us(self) -> int:
        """`vision_delay_s` in microseconds."""
        return round(1e6 * self.vision_delay_s)


class FailsafeConfig(_Section, frozen=True):
    """The `[failsafe]` section: what the vehicle does when the ground station or the companion is lost."""

    station_lost: Literal["land", "return", "hold"] = "land"
    station_lost_s: Annotated[float, msgspec.Meta(ge=1, le=60)] = 3.0
    onboard_lost: Literal["land", "hold"] = "land"

    @property
    def offboard_loss_action(self) -> int:
        """The value of PX4's offboard-loss parameter that implements `onboard_lost`."""
        return LAND_ON_LOSS if self.onboard_lost == "land" else HOLD_ON_LOSS


class Fence(_Section, frozen=True):
    """The geofence, as (min, max) ranges in metres. It is a box, so a straight leg between points in it stays in it."""

    north: Tuple[Metres, Metres] = (-2.0, 2.0)
    east: Tuple[Metres, Metres] = (-2.0, 2.0)
    height: Tuple[Metres, Metres] = (0.5, 2.5)

    def __post_init__(self) -> None:
        if any(low >= high for low, high in (self.north, self.east, self.height)):
            raise ValueError("Each side is [least, most]")
        if self.height[0] < LOWEST_TAKEOFF_M:
            raise ValueError(f"The least height is {LOWEST_TAKEOFF_M} m")

    def breach(self, point: Point) -> Optional[str]:
        """Describes how a point (north, east, height in m) violates the fence, or returns None if it is inside."""
        for side, value in zip(("north", "east", "height"), point):
            low, high = getattr(self, side)
            if not low <= value <= high:
                return f"{side} {value:.2f} m is outside the fence, which runs from {low:g} to {high:g} m"
        return None

    def nearest(self, point: Point) -> Point:
        """Returns the closest point inside the fence, as north, east and height in m."""
        north, east, height = np.clip(point, *np.transpose([self.north, self.east, self.height])).tolist()
        return north, east, height


class LinkConfig(_Section, frozen=True):
    """The `[link]` section: the address and access token of the companion's WebSocket server."""

    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = LINK_PORT
    token_file: Optional[Path] = None


class PatrolConfig(_Section, frozen=True):
    """The `[patrol]` section: what the Patrol command flies."""

    points: List[Point] = []  # north, east and height in m, flown in a loop
    plan: Optional[Path] = None  # QGroundControl's plan file, flown once
    origin: Literal["map", "takeoff"] = "map"  # the planned home is where the plan says, or at the take-off point

    def __post_init__(self) -> None:
        if self.points and self.plan:
            raise ValueError("Give points or plan, not both")


class OnboardConfig(_Section, frozen=True):
    """The companion's whole configuration, with one field for each section of the TOML file."""

    camera: CameraConfig = CameraConfig()
    anonymizer: AnonymizerConfig = AnonymizerConfig()
    slam: SlamConfig = SlamConfig()
    autopilot: AutopilotConfig = AutopilotConfig()
    failsafe: FailsafeConfig = FailsafeConfig()
    fence: Fence = Fence()
    patrol: PatrolConfig = PatrolConfig()
    link: LinkConfig = LinkConfig()

    def __post_init__(self) -> None:
        for breach in filter(None, map(self.fence.breach, self.patrol.points)):
            raise ValueError(f"A patrol point's {breach}")
        if self.autopilot.position == "slam" and (self.slam.system == "none" or not self.camera.stereo):
            raise ValueError("position = 'slam' needs a SLAM system and a stereo camera")
        if self.autopilot.position == "slam" and (self.camera.latency_s or 0) >= self.autopilot.vision_delay_s:
            raise ValueError("camera.latency_s must be under autopilot.vision_delay_s, or every pose comes too late")
        if self.patrol_is_on_the_map and self.autopilot.position == "slam":
            raise ValueError(
                "With position = 'slam' there is no latitude or longitude to fly patrol.plan by. "
                "Set patrol.origin = 'takeoff' to fly it about the take-off point"
            )

    @property
    def patrol_is_on_the_map(self) -> bool:
        """Whether a plan is flown at its own coordinates. A simulator's are not the site's, so there it never is."""
        return self.patrol.plan is not None and self.patrol.origin == "map" and self.camera.source != SIMULATOR

    def read_patrol_plan(self) -> Optional[Mission]:
        """Reads `patrol.plan`, if any. Raises InputError unless it keeps to the fence with its home at the origin."""
        if self.patrol.plan is None:
            return None
        mission = read_mission(self.patrol.plan, PX4_SPHERE)
        if breach := mission.first_breach(self.fence.breach):
            raise InputError(f"{self.patrol.plan}: {breach}.")
        return mission


def _choices(message: str) -> str:
    """Lists the valid values of the field that a msgspec error names, because msgspec's message omits them."""
    for section in msgspec.structs.fields(OnboardConfig):
        for key in msgspec.structs.fields(section.type):
            if get_origin(key.type) is Literal and message.endswith(f"`$.{section.name}.{key.name}`"):
                return f" Choose from: {', '.join(get_args(key.type))}."
    return ""


def load_config(path: Optional[Path]) -> OnboardConfig:
    """Reads and validates a configuration file, or returns the defaults if `path` is None.

    Relative paths are resolved against the file's folder. Raises InputError for an invalid file.
    """
    if path is None:
        return OnboardConfig()

    def beside(_: Any, name: Any) -> Path:
        return path.absolute().parent / os.path.expanduser(name)  # noqa: PTH111

    config = load_toml(path, OnboardConfig, beside, _choices)
    if config.anonymizer.method.lower() == "none":
        raise InputError(f"{path}: The anonymizer.method 'none' would send raw frames.")
    config.read_patrol_plan()
    if config.anonymizer.plugin_folder is None:
        anonymizer = config.anonymizer.with_changes(plugin_folder=path.absolute().parent)
        config = msgspec.structs.replace(config, anonymizer=anonymizer)
    source = config.camera.source
    if source != SIMULATOR and not source.startswith("gst:") and "://" not in source:
        camera = msgspec.structs.replace(config.camera, source=str(beside(Path, source)))
        return msgspec.structs.replace(config, camera=camera)
    return config
