"""What a bag's other topics disclose: colour, global positions, and types without a definition."""

import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.interfaces import MessageDefinitionFormat, Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from veilwing import AnonymizeOptions, InputError, anonymize
from veilwing.anonymizer.footage import resume_manifest
from veilwing.core import files

XYZ = np.random.default_rng(0).uniform(1, 5, (12, 3)).astype("<f4")
SECRET = b"\xa7"  # each byte of colour in a cloud


class Recorder:
    """Makes messages, with zeros in the fields that are not named, and writes them as a bag."""

    def __init__(self, path, distribution=Stores.ROS2_HUMBLE):
        self.path, self.is_ros1 = path, path.suffix == ".bag"
        self.store = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else distribution)

    def define(self, name, definition):
        self.store.register(get_types_from_msg(definition, name.replace("/", "/msg/")))
        return name

    def make(self, kind, /, **values):
        kind = kind if "/msg/" in kind else kind.replace("/", "/msg/")
        return self.store.types[kind](
            **{name: self._zero(*form) for name, form in self.store.fielddefs[kind][1]} | values
        )

    def _zero(self, form, detail):
        if form == Nodetype.NAME:
            return self.make(detail)
        if form == Nodetype.BASE:
            return "" if detail[0] == "string" else 0
        (element_form, element), count = detail
        count = count if form == Nodetype.ARRAY else 0
        if element_form == Nodetype.NAME or element[0] == "string":
            return [self._zero(element_form, element) for _ in range(count)]
        return np.zeros(count, element[0])

    def cloud(self, names, row_padding=0, xyz=XYZ):
        """3 x 4 points of x, y, z, four undeclared bytes, and four bytes for each name."""
        extra = np.full((12, 4 + 4 * len(names)), SECRET[0], np.uint8)
        rows = np.hstack([xyz.view(np.uint8), extra]).reshape(3, -1)
        rows = np.pad(rows, ((0, 0), (0, row_padding)), constant_values=SECRET[0])
        fields = [
            self.make("sensor_msgs/PointField", name=name, offset=4 * place, datatype=7, count=1)
            for place, name in enumerate(["x", "y", "z", "", *names])
            if name
        ]
        layout = {"height": 3, "width": 4, "point_step": 16 + 4 * len(names), "row_step": rows.shape[1]}
        return self.make("sensor_msgs/PointCloud2", **layout, fields=fields, data=rows.ravel())

    def write(self, definitions=True, **topics):
        with rosbag1.Writer(self.path) if self.is_ros1 else rosbag2.Writer(self.path, version=8) as writer:
            for topic, message in topics.items():
                serialize = self.store.serialize_ros1 if self.is_ros1 else self.store.serialize_cdr
                connection = writer.add_connection(f"/{topic}", message.__msgtype__, typestore=self.store)
                writer.write(connection, 10**9, serialize(message, message.__msgtype__))
        if not definitions:  # as ROS 2 Humble records
            self.path = next(self.path.glob("*.db3")).rename(self.path.with_suffix(".db3"))
            with closing(sqlite3.connect(self.path)) as bag:
                bag.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;")

    def anonymized(self, **options):
        """The summary, and the message of each topic that is left."""
        self.out = self.path.with_name(f"out{self.path.suffix}")
        summary = anonymize(self.path, self.out, AnonymizeOptions("solid", **options))
        decode = self.store.deserialize_ros1 if self.is_ros1 else self.store.deserialize_cdr
        return summary, {c.topic[1:]: decode(data, c.msgtype) for c, data in contents(self.out)}


def contents(path):
    with AnyReader([path], default_typestore=get_typestore(Stores.EMPTY)) as reader:
        return [(connection, bytes(data)) for connection, _, data in reader.messages()]


@pytest.fixture(params=["in.bag", "in"], ids=["ros1", "ros2"])
def bag(request, tmp_path):
    return Recorder(tmp_path / request.param)


@pytest.fixture
def ros2(tmp_path):
    return Recorder(tmp_path / "in")


def assert_only_geometry(cloud):
    points = cloud.data.reshape(12, cloud.point_step)
    assert [field.name for field in cloud.fields] == ["x", "y", "z"]
    assert (points[:, :12].tobytes(), cloud.row_step) == (XYZ.tobytes(), 4 * cloud.point_step)
    assert not points[:, 12:].any()


def test_a_cloud_keeps_its_geometry_and_loses_colour_under_any_name(bag):
    colours = {"a": ["rgb"], "b": ["RGBA"], "c": ["r", "g", "b"], "d": ["intensity"], "e": ["f_dc_0", "hue"]}
    bag.write(**{topic: bag.cloud(names, row_padding=8) for topic, names in colours.items()}, f=bag.cloud([]))
    summary, clouds = bag.anonymized()
    assert len(clouds) == 6
    for cloud in clouds.values():
        assert_only_geometry(cloud)
    assert summary.dropped == {
        f"the colour of /{topic} (point fields {' '.join(names)})" for topic, names in colours.items()
    }


def test_a_lidars_cloud_keeps_its_return_strength_and_loses_what_a_camera_would_see(bag):
    bag.write(points=bag.cloud(["intensity", "ring", "t", "ambient", "rgb"]))
    cloud = bag.anonymized()[1]["points"]
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "intensity", "ring", "t"]
    assert cloud.data.reshape(12, -1)[:, 16:].tobytes() == 12 * (12 * SECRET + bytes(8))


def test_nested_clouds_and_the_channels_of_a_pointcloud_lose_their_colour(bag):
    nesting = bag.define("own/Map", "sensor_msgs/PointCloud2[] parts\nsensor_msgs/PointCloud sparse\nint32 number")
    channels = [bag.make("sensor_msgs/ChannelFloat32", name=name, values=XYZ[0]) for name in ("rgb", "distances")]
    sparse = bag.make("sensor_msgs/PointCloud", points=[bag.make("geometry_msgs/Point32", x=2)] * 3, channels=channels)
    bag.write(map=bag.make(nesting, parts=[bag.cloud(["rgb"])] * 2, sparse=sparse, number=7), sparse=sparse)
    _, left = bag.anonymized()
    assert (left["map"].number, len(left["map"].parts)) == (7, 2)
    for part in left["map"].parts:
        assert_only_geometry(part)
    for each in (left["sparse"], left["map"].sparse):
        assert ([channel.name for channel in each.channels], each.points) == (["distances"], sparse.points)


def test_markers_meshes_and_custom_points_lose_the_colour_of_each_element(bag):
    red, vertex = bag.make("std_msgs/ColorRGBA", r=1, a=1), bag.make("geometry_msgs/Point", x=2)
    marker = bag.make("visualization_msgs/Marker", color=red, points=[vertex], colors=[red])
    if not bag.is_ros1:
        marker.texture.data = cv2.imencode(".png", np.ones((4, 4), np.uint8))[1].ravel()
    mesh = bag.define("own/Block", "uint16[] x\nuint8[] r\nuint8[] g\nuint8[] b\nstd_msgs/ColorRGBA[] vertex_colors")
    dot, dots = bag.define("own/Dot", "float32 x\nuint32 rgb"), bag.define("own/Dots", "own/Dot[] dots")
    levels = np.uint8([9, 9])
    bag.write(
        markers=bag.make("visualization_msgs/MarkerArray", markers=[marker]),
        mesh=bag.make(mesh, x=np.uint16([1, 2]), r=levels, g=levels, b=levels, vertex_colors=[red]),
        dots=bag.make(dots, dots=[bag.make(dot, x=2, rgb=99)]),
        led=red,
    )
    summary, left = bag.anonymized()
    [marker], mesh = left["markers"].markers, left["mesh"]
    assert (marker.points, marker.colors, marker.color, left["led"]) == ([vertex], [], red, red)
    assert bag.is_ros1 or not len(marker.texture.data)
    assert np.array([mesh.x, mesh.r, mesh.g, mesh.b]).tolist() == [[1, 2], [0, 0], [0, 0], [0, 0]]
    assert (mesh.vertex_colors[0].r, left["dots"].dots[0].x, left["dots"].dots[0].rgb) == (0, 2, 0)
    assert summary.dropped == {f"the colour of /{topic}" for topic in ("markers", "mesh", "dots")}


@pytest.mark.parametrize(
    ("definition", "values", "has_definitions"),
    [
        ("uint32 width\nuint32 height\nuint8[] data", {}, True),
        ("uint8[] left_image", {}, True),
        ("sensor_msgs/PointField[] fields\nuint8[] data", {}, True),
        ("string id\nint8[] data", {"id": "ColorOcTree"}, True),
        ("uint8[] data", {"data": cv2.imencode(".jpg", np.ones((8, 8), np.uint8))[1].ravel()}, True),
        ("sensor_msgs/PointCloud2 points", None, False),
    ],
)
def test_pixels_that_cannot_be_removed_are_refused(ros2, definition, values, has_definitions):
    values = {"points": ros2.cloud(["rgb"])} if values is None else values
    ros2.write(has_definitions, odd=ros2.make(ros2.define("own/Odd", definition), **values))
    with pytest.raises(InputError, match="--drop-topic /odd"):
        ros2.anonymized()
    assert not ros2.out.exists()


def test_a_cloud_whose_data_does_not_fit_is_refused(ros2):
    cloud = ros2.cloud(["rgb"])
    cloud.data = cloud.data[:-3]
    ros2.write(points=cloud)
    with pytest.raises(InputError, match=r"/points has a point cloud whose data does not fit.*--drop-topic /points"):
        ros2.anonymized()


def positions(bag):
    def defined(name, definition, **values):
        return bag.make(bag.define(name, definition), **values)

    odometry = bag.make("nav_msgs/Odometry")
    odometry.pose.pose.position.x, odometry.pose.pose.position.y = 465_000.0, 5_249_000.0
    diagnostic = bag.make("diagnostic_msgs/KeyValue", key="Latitude", value="47.3977")
    return {
        "a": bag.make("sensor_msgs/NavSatFix", latitude=47.4),
        "b": defined("own/State", "float32 volts\nsensor_msgs/NavSatFix[] history"),
        "c": defined("gps_common/GPSFix", "float64 latitude"),
        "d": defined("geographic_msgs/GeoPoint", "float64 latitude"),
        "e": defined("nmea_msgs/Sentence", "string sentence"),
        "f": defined("mavros_msgs/Mavlink", "uint64[] payload64"),
        "g": defined("px4_msgs/VehicleLocalPosition", "float32 x\nfloat64 ref_lat"),
        "h": defined("px4_msgs/VehicleCommand", "float64 param5"),
        "i": defined("own/Target", "float64 x_lat\nfloat64 y_long"),
        "j": defined("own/Solution", "int32 ecefX"),
        "k": bag.make("std_msgs/String", data="$GNGGA,120000.00,4723.86,N,00832.73,E"),
        "l": bag.make("diagnostic_msgs/DiagnosticStatus", values=[diagnostic]),
        "m": odometry,
        "n": bag.cloud([], xyz=XYZ + np.float32([465_000, 5_249_000, 0])),
        "latitude": bag.make("std_msgs/Float64", data=47.4),
    }


def test_global_positions_are_dropped_and_named_unless_they_are_wanted(bag):
    local = {
        "odom": bag.make("nav_msgs/Odometry"),
        "imu": bag.make("sensor_msgs/Imu"),
        "log": bag.make("std_msgs/String", data="latency 12.3456 ms"),
        "car": bag.make(bag.define("own/Car", "float32 lateral_error\nfloat32 longest_gap")),
    }
    bag.write(**positions(bag), **local)
    summary, left = bag.anonymized()
    assert left.keys() == local.keys()
    assert {each.split(" (")[0] for each in summary.dropped} == {f"the location in /{each}" for each in positions(bag)}
    summary, left = bag.anonymized(keep_location=True)
    assert (left.keys(), summary.dropped) == (local.keys() | positions(bag).keys(), set())
    before, after = ({c.topic: data for c, data in contents(path) if c.topic != "/n"} for path in (bag.path, bag.out))
    assert after == before


def test_tf_loses_only_its_transform_to_a_global_frame(ros2):
    transforms = [ros2.make("geometry_msgs/TransformStamped", child_frame_id=name) for name in ("map", "base_link")]
    transforms[0].transform.translation.y = 5_249_000.0
    ros2.write(tf=ros2.make("tf2_msgs/TFMessage", transforms=transforms))
    assert ros2.anonymized()[1]["tf"].transforms == transforms[1:]


def test_without_definitions_positions_and_colour_still_go(ros2):
    fix = ros2.make("sensor_msgs/NavSatFix")
    fix.header.frame_id = "gps_link"
    topics = {name: each for name, each in positions(ros2).items() if name not in ("b", "i", "j")}
    nested = ros2.make(ros2.define("own/Nested", "sensor_msgs/NavSatFix inner"), inner=fix)
    opaque = ros2.make(ros2.define("own/Opaque", "float64 a"))
    ros2.write(False, **topics, nested=nested, gnss=opaque, other=opaque, points=ros2.cloud(["rgb"]))
    summary, left = ros2.anonymized()
    assert (left.keys(), summary.undefined >= {"/other (own/msg/Opaque)"}) == ({"other", "points"}, True)
    assert_only_geometry(left["points"])


@pytest.mark.parametrize("name", ["out.db3", "out.mcap"])
def test_an_unknown_type_gets_no_definition_and_no_hash(ros2, tmp_path, name):
    own = ros2.make(ros2.define("px4_msgs/VehicleOdometry", "float32 x"), x=1.5)
    ros2.write(False, odom=own, odom2=own, imu=ros2.make("sensor_msgs/Imu"))
    anonymize(ros2.path, tmp_path / name, AnonymizeOptions("solid"))
    before, after = ({c.topic: (c, data) for c, data in contents(path)} for path in (ros2.path, tmp_path / name))
    for topic in ("/odom", "/odom2"):
        connection, data = after[topic]
        assert (connection.msgtype, data) == (own.__msgtype__, before[topic][1])
        assert (connection.msgdef.format, connection.digest) == (MessageDefinitionFormat.NONE, "")
    assert "angular_velocity" in after["/imu"][0].msgdef.data
    assert (tmp_path / name).read_bytes().count(b"RIHS01_") == (3 if name == "out.db3" else 1)  # those of /imu


@pytest.mark.parametrize("distribution", [Stores.ROS2_FOXY, Stores.ROS2_HUMBLE, Stores.ROS2_JAZZY])
def test_a_standard_type_gets_the_definition_that_its_messages_were_written_with(tmp_path, distribution):
    bag = Recorder(tmp_path / "in", distribution)
    bag.write(False, range=bag.make("sensor_msgs/Range", range=2.5), marker=bag.make("visualization_msgs/Marker"))
    bag.anonymized()
    written = contents(bag.out)
    assert len(written) == 2
    for connection, _ in written:
        assert connection.digest == bag.store.hash_rihs01(connection.msgtype)


def test_the_command_names_colour_and_location_and_keeps_the_location_when_asked(veilwing, tmp_path):
    bag = Recorder(tmp_path / "in.bag")
    bag.write(points=bag.cloud(["rgb"]), fix=bag.make("sensor_msgs/NavSatFix"))
    for words, topics in (([], {"/points"}), (["--keep-location"], {"/points", "/fix"})):
        said = veilwing("anonymize", bag.path, "-o", tmp_path / "out.bag", "--method", "solid", *words).stdout
        assert {connection.topic for connection, _ in contents(tmp_path / "out.bag")} == topics
        assert "the colour of /points" in said
        assert ("the location in /fix" in said) == ("--keep-location" in said) == (not words)


def test_a_folder_is_done_again_after_other_settings_or_other_code(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    bag = Recorder(tmp_path / "in/a.bag")
    bag.write(fix=bag.make("sensor_msgs/NavSatFix"), imu=bag.make("sensor_msgs/Imu"))

    def run(**options):
        summary = anonymize(tmp_path / "in", tmp_path / "out", AnonymizeOptions("solid", **options))
        return summary.already_done, len(contents(tmp_path / "out/a.bag"))

    assert [run(), run(), run(keep_location=True), run(), run()] == [(0, 1), (1, 1), (0, 2), (0, 1), (1, 1)]
    (tmp_path / "code/anonymizer").mkdir(parents=True)
    monkeypatch.setattr(files, "__file__", str(tmp_path / "code/core/files.py"))
    monkeypatch.setattr(resume_manifest, "source_digest", files.source_digest.__wrapped__)
    for source in ("leaking", "fixed"):
        (tmp_path / "code/anonymizer/bags.py").write_text(source)
        assert [run(), run()] == [(0, 1), (1, 1)]
