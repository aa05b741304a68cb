"""Bags as stereo and depth cameras write them: pairs, depth, video, compression, splits and crashes."""

import json
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2
from mcap.reader import make_reader
from mcap.writer import Writer
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from test_bags import ROS2, image, message, read_bag, showing, write_bag
from test_data_sets import FACE, assert_one_new_face, face_shaped_depth

from veilwing import AnonymizeOptions, InputError, anonymize

SOLID = AnonymizeOptions(method="solid")
PACKET = "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\nuint8 flags\nuint8[] data"


def write_messages(writer, messages, store=ROS2):
    with writer:
        connections = {}
        for number, (topic, each) in enumerate(messages):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, each.__msgtype__, typestore=store)
            serialize = store.serialize_ros1 if isinstance(writer, rosbag1.Writer) else store.serialize_cdr
            writer.write(connections[topic], 10**9 + number * 3 * 10**7, serialize(each, each.__msgtype__))


def test_a_stereo_pair_gets_one_face_and_depth_loses_its_shape(photo, tmp_path):
    depth, (a, b) = face_shaped_depth(photo), (100 * 101, 1 - 100 * 101 / 10)
    depth[0, 0] = np.nan
    inverse = (
        struct.pack("<iff", 0, a, b) + cv2.imencode(".png", np.nan_to_num(a / depth + b).astype("u2"))[1].tobytes()
    )
    rays = np.dstack([*np.meshgrid(np.linspace(-0.4, 0.4, 192), np.linspace(-0.5, 0.5, 256)), np.ones((256, 192))])
    fields = [ROS2.types["sensor_msgs/msg/PointField"](name, 4 * at, 7, 1) for at, name in enumerate("xyz")]
    layout = {"height": 256, "width": 192, "is_bigendian": False, "point_step": 12, "row_step": 12 * 192}
    points = (rays * depth[..., None]).astype("f4")
    topics = {
        "/a/depth": image(ROS2, depth, "32FC1"),
        "/b/depth": image(ROS2, np.nan_to_num(1000 * depth).astype("u2"), "16UC1", padding=2),
        "/c": message(ROS2, "CompressedImage", format="32FC1; compressedDepth png", data=np.frombuffer(inverse, "u1")),
        "/cloud": message(ROS2, "PointCloud2", **layout, fields=fields, data=points.view("u1").ravel(), is_dense=False),
        **{f"/zed/{eye}/image": image(ROS2, photo, "bgr8") for eye in ("left", "right")},
    }
    write_bag(tmp_path / "in.mcap", photo, lambda _: topics)
    anonymize(tmp_path / "in.mcap", tmp_path / "out.mcap", AnonymizeOptions(drop_topics=["/raw", "/jpeg"]))
    new = {topic: each for topic, _, _, each in read_bag(tmp_path / "out.mcap")}
    assert_one_new_face(photo, [new[f"/zed/{eye}/image"].data.reshape(photo.shape) for eye in ("left", "right")])
    cloud = new["/cloud"].data.view("f4").reshape(points.shape)
    for metres in (
        new["/a/depth"].data.view("f4").reshape(depth.shape),
        new["/b/depth"].data.view("u2").reshape(depth.shape) / 1000,
        a / (cv2.imdecode(new["/c"].data[12:], cv2.IMREAD_UNCHANGED) - b),
        cloud[..., 2],
    ):
        assert np.ptp(metres[FACE]) < 1e-5 and metres[100, 96] == pytest.approx(1.02, abs=0.02)
        assert metres[220:] == pytest.approx(depth[220:], abs=0.003)
    assert cloud[1:] / cloud[1:, :, 2:] == pytest.approx(rays[1:], abs=1e-5) and np.isnan(cloud[0, 0]).all()


def test_depth_without_a_colour_image_loses_all_fine_shape(photo, tmp_path):
    write_messages(
        rosbag2.Writer(tmp_path / "in", version=9), [("/depth", image(ROS2, face_shaped_depth(photo), "32FC1"))]
    )
    assert anonymize(tmp_path / "in", tmp_path / "out", SOLID).dropped == {"all fine shape in /depth"}
    [(_, _, _, new)] = read_bag(tmp_path / "out")
    assert len(np.unique(new.data.view("f4").reshape(256, 192)[FACE])) <= 36


def packets_of(photo, encoder, count=7, **options):
    context = av.CodecContext.create(encoder, "w")
    context.height, context.width, context.pix_fmt, context.time_base = *photo.shape[:2], "yuv420p", Fraction(1, 30)
    context.options = {"crf": "10", "x265-params": "log-level=none", **options}
    frames = [av.VideoFrame.from_ndarray(photo, "bgr24").reformat(format="yuv420p") for _ in range(count)]
    for number, frame in enumerate(frames):
        frame.pts = number
    return [np.frombuffer(bytes(packet), "u1") for frame in (*frames, None) for packet in context.encode(frame)]


def decoded(packets, codec):
    """Each packet must give its frame at once, as Foxglove requires."""
    decoder = av.CodecContext.create(codec, "r")
    decoder.thread_type = "SLICE"
    return [decoder.decode(av.Packet(bytes(each)))[0].to_ndarray(format="bgr24") for each in packets]


def test_video_packets_are_anonymized_from_the_first_keyframe_on(photo, tmp_path):
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(PACKET, name := "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"))
    header = message(ROS2, "CompressedImage", format="", data=None).header
    h264 = packets_of(photo, "libx264", g="4", bf="0")[2:]  # the recorder started late
    messages = [("/h264", message(ROS2, "CompressedImage", format="h264", data=each)) for each in h264]
    messages += [
        ("/ffmpeg", store.types[name](header, 192, 256, "hevc_nvenc", 0, 0, each))
        for each in packets_of(photo, "libx265")
    ]
    write_messages(rosbag2.Writer(tmp_path / "in", version=9), messages, store)
    summary = anonymize(tmp_path / "in", tmp_path / "out", SOLID)
    assert summary.dropped == {"the packets of /h264 that give no frame"}
    for topic, codec, count in (("/h264", "h264", 3), ("/ffmpeg", "hevc", 7)):
        images = decoded([each.data for name, _, _, each in read_bag(tmp_path / "out") if name == topic], codec)
        assert len(images) == count and not any(showing(photo, each) for each in images)
        assert np.abs(images[-1].astype(int) - photo)[190:].mean() < 6


def foxglove_type(name, **fields):
    files = descriptor_pb2.FileDescriptorSet()
    own = files.file.add(name="own.proto", package="foxglove", dependency=["google/protobuf/timestamp.proto"])
    timestamp_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    kind = own.message_type.add(name=name)
    kind.field.add(name="timestamp", number=1, type="TYPE_MESSAGE", type_name=".google.protobuf.Timestamp")
    for number, (field, scalar) in enumerate({"frame_id": "STRING", **fields}.items(), 2):
        kind.field.add(name=field, number=number, type=f"TYPE_{scalar}")
    pool = descriptor_pool.DescriptorPool()
    for file in reversed(files.file):
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"foxglove.{name}")), files.SerializeToString()


def test_a_protobuf_mcap_has_its_video_anonymized_its_fix_dropped_and_unknown_bytes_refused(photo, tmp_path):
    video, fix = (
        foxglove_type("CompressedVideo", data="BYTES", format="STRING"),
        foxglove_type("LocationFix", latitude="DOUBLE"),
    )
    raw = foxglove_type("RawImage", data="BYTES", encoding="STRING", width="FIXED32", height="FIXED32", step="FIXED32")
    topics = {
        "/video": (video, [{"format": "h264", "data": bytes(each)} for each in packets_of(photo, "libx264", 3)]),
        "/raw": (raw, [{"encoding": "bgr8", "width": 192, "height": 256, "step": 576, "data": photo.tobytes()}]),
        "/fix": (fix, [{"latitude": 47.3}]),
        "/volts": (foxglove_type("Volts", volts="DOUBLE"), [{"volts": 11.5}]),
        "/blob": (foxglove_type("Grid", data="BYTES"), [{"data": b"1"}]),
    }
    with (tmp_path / "in.mcap").open("wb") as file:
        (writer := Writer(file, repeat_channels=False)).start()  # as some valid files are
        for topic, ((kind, schema), contents) in topics.items():
            schema_id = writer.register_schema(kind.DESCRIPTOR.full_name, "protobuf", schema)
            channel = writer.register_channel(topic, "protobuf", schema_id)
            for number, content in enumerate(contents):
                writer.add_message(channel, number * 10**8, kind(**content).SerializeToString(), 0)
        writer.add_attachment(0, 0, "thumbnail", "image/png", b"raw")
        writer.finish()
    with pytest.raises(InputError, match=r"foxglove\.Grid, which may hold pictures.*--drop-topic /blob"):
        anonymize(tmp_path / "in.mcap", tmp_path / "out.mcap", SOLID)
    anonymize(tmp_path / "in.mcap", tmp_path / "out.mcap", AnonymizeOptions(method="solid", drop_topics=["/blob"]))
    with (tmp_path / "out.mcap").open("rb") as file:
        reader, new = make_reader(file), {}
        for _, channel, each in reader.iter_messages():
            new.setdefault(channel.topic, []).append(topics[channel.topic][0][0].FromString(each.data))
        assert not list(reader.iter_attachments()) and reader.get_summary().chunk_indexes[0].compression == "zstd"
    images = [*decoded([each.data for each in new["/video"]], "h264"), np.frombuffer(new["/raw"][0].data, "u1")]
    assert len(images) == 4 and not any(showing(photo, each.reshape(photo.shape)) for each in images)
    assert (set(new), new["/volts"][0].volts) == ({"/video", "/raw", "/volts"}, 11.5)


@pytest.mark.parametrize("is_cut", [False, True])
def test_the_summary_names_the_attachments_and_metadata_that_a_ros_2_mcap_loses(photo, tmp_path, is_cut):
    kind, picture = "sensor_msgs/msg/Image", image(ROS2, photo, "bgr8")
    with (tmp_path / "in.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        schema = writer.register_schema(kind, "ros2msg", ROS2.generate_msgdef(kind, ros_version=2)[0].encode())
        writer.add_message(writer.register_channel("/image", "cdr", schema), 0, ROS2.serialize_cdr(picture, kind), 0)
        writer.add_attachment(0, 0, "thumbnail", "image/png", b"raw")
        writer.add_metadata("pilot", {"name": "raw"})
        writer.finish()
        file.truncate(file.tell() - 50 * is_cut)
    summary = anonymize(tmp_path / "in.mcap", tmp_path / "out.mcap", AnonymizeOptions(method="solid", salvage=is_cut))
    assert len(summary.lost) == is_cut
    assert set(summary.dropped) == {"the attachment thumbnail", "the metadata record pilot"}
    assert b"thumbnail" not in (tmp_path / "out.mcap").read_bytes()


def test_a_bag_keeps_its_compression_and_its_splits(photo, tmp_path):
    store, writer = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(tmp_path / "in.bag")
    writer.set_compression(rosbag1.Writer.CompressionFormat.LZ4)
    write_messages(writer, [("/image", image(store, photo, "bgr8"))], store)
    anonymize(tmp_path / "in.bag", tmp_path / "out.bag", SOLID)
    assert b"compression=lz4" in (tmp_path / "out.bag").read_bytes()

    writer = rosbag2.Writer(tmp_path / "in", version=9)
    writer.set_compression(rosbag2.CompressionMode.FILE, rosbag2.CompressionFormat.ZSTD)
    write_messages(writer, [("/image", image(ROS2, photo, "bgr8"))] * 3)
    with pytest.raises(InputError, match="Give its folder"):
        anonymize(tmp_path / "in/in.db3.zstd", tmp_path / "out.db3", SOLID)
    index = yaml.safe_load((tmp_path / "in/metadata.yaml").read_text())
    files = index["rosbag2_bagfile_information"]["files"]
    files.append(files[0] | {"starting_time": {"nanoseconds_since_epoch": 10**9 + 6 * 10**7}})
    (tmp_path / "in/metadata.yaml").write_text(yaml.safe_dump(index))
    for source, target in (("in", "out"), ("out", "again"), ("out", "again")):
        anonymize(tmp_path / source, tmp_path / target, SOLID)
        index = yaml.safe_load((tmp_path / target / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
        parts = [(each["path"], each["message_count"]) for each in index["files"]]
        assert parts == [(f"{target}_0.db3.zstd", 2), (f"{target}_1.db3.zstd", 1)]
        assert len(read_bag(tmp_path / target)) == 3


@pytest.mark.parametrize("ending", [".bag", ".mcap", ".db3"])
def test_a_bag_that_was_cut_off_is_salvaged_on_request(photo, tmp_path, ending):
    store, source = get_typestore(Stores.ROS1_NOETIC) if ending == ".bag" else ROS2, tmp_path / f"in{ending}"
    plugin = rosbag2.StoragePlugin.MCAP if ending == ".mcap" else rosbag2.StoragePlugin.SQLITE3
    writer = (
        rosbag1.Writer(source)
        if ending == ".bag"
        else rosbag2.Writer(tmp_path / "in", version=9, storage_plugin=plugin)
    )
    write_messages(writer, [("/image", image(store, photo, "bgr8"))] * 16, store)
    whole = next(tmp_path.rglob(f"*{ending}")).read_bytes()
    source.write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(InputError, match="--salvage"):
        anonymize(source, tmp_path / f"out{ending}", SOLID)
    summary = anonymize(source, tmp_path / f"out{ending}", AnonymizeOptions(method="solid", salvage=True))
    with AnyReader([tmp_path / f"out{ending}"]) as reader:
        assert (
            7 <= reader.message_count == summary.frames <= 10 and f"first {summary.frames} messages" in summary.lost[0]
        )
    assert not any(showing(photo, each.data.reshape(photo.shape)) for *_, each in read_bag(tmp_path / f"out{ending}"))


@pytest.mark.parametrize("mode", ["NONE", "FILE"])
def test_a_bag_folder_with_a_cut_part_is_salvaged_as_a_folder(photo, tmp_path, mode):
    writer = rosbag2.Writer(tmp_path / "in", version=9, storage_plugin=rosbag2.StoragePlugin.MCAP)
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    noise = np.random.default_rng(0).integers(0, 4, (16, *photo.shape), np.uint8)  # so that each takes up room
    write_messages(writer, [("/image", image(ROS2, photo ^ each, "bgr8")) for each in noise])
    part = next((tmp_path / "in").glob("*.mcap*"))
    part.write_bytes(part.read_bytes()[: part.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="--salvage"):
        anonymize(tmp_path / "in", tmp_path / "out", SOLID)
    summary = anonymize(tmp_path / "in", tmp_path / "out", AnonymizeOptions(method="solid", salvage=True))
    assert 7 <= len(read_bag(tmp_path / "out")) == summary.frames <= 10 and str(part) in summary.lost[0]


@pytest.mark.parametrize("exempt", [{"box": [0, 0, 192, 256]}, {"track": "f0x96y103"}])
def test_an_edit_may_name_the_right_eyes_topic_in_its_own_pixels(photo, tmp_path, exempt):
    eyes = [(f"/{eye}/image", image(ROS2, photo, "bgr8")) for eye in ("left", "right")]
    for _, each in eyes:
        each.header.stamp.sec = 1
    write_messages(rosbag2.Writer(tmp_path / "in", version=9), eyes)
    topic = {"topic": "/right/image"}
    (edits := tmp_path / "edits.json").write_text(
        json.dumps({"exempt": [topic | exempt], "add": [topic | {"box": [10, 220, 60, 250]}]})
    )
    anonymize(tmp_path / "in", tmp_path / "out", AnonymizeOptions(method="solid", edits=edits))
    left, right = (each.data.reshape(photo.shape) for *_, each in read_bag(tmp_path / "out"))
    assert not showing(photo, left) and showing(photo, right)
    assert (
        np.array_equal(left[225:245, 15:55], photo[225:245, 15:55]) and right[225:245, 15:55].std(axis=(0, 1)).max() < 1
    )
