"""The formats, depths and tags of what cameras and drones record."""

from io import BytesIO

import av
import numpy as np
import pytest
from PIL import Image
from test_bags import showing

from veilwing import AnonymizeOptions, InputError, anonymize
from veilwing.anonymizer.footage.pictures import read_picture
from veilwing.anonymizer.footage.video.reader import VideoReader
from veilwing.anonymizer.footage.video.spherical import tag_as_equirectangular

XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" xmlns:me="urn:me" me:Name="Ann" '
    'xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" drone-dji:GimbalYawDegree="+12.5">'
    "<GPano:ProjectionType>equirectangular</GPano:ProjectionType></rdf:Description></rdf:RDF></x:xmpmeta>"
)


def solid(source, target, **options):
    return anonymize(source, target, AnonymizeOptions(method="solid", **options))


def encode(target, images, codec="libx264", muxer=None, pixels="yuv420p", subtitles=None, **options):
    with av.open(target, "w", muxer) as container:
        options |= {"x265-params": "log-level=none"} if codec == "libx265" else {"qmin": "2", "qmax": "4", "b": "9M"}
        stream = container.add_stream(codec, 25, options=options)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *images[0].shape[:2], pixels
        if subtitles:
            source = av.open(str(subtitles))
            track = container.add_stream_from_template(source.streams[0])
            for packet in (each for each in source.demux() if each.size):
                packet.stream = track
                container.mux(packet)
        for image in images:
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(image, "bgr24" if image.itemsize == 1 else "bgr48le"))
            )
        container.mux(stream.encode())


@pytest.mark.parametrize(("name", "kind"), [("a.heic", "HEIF"), ("a.avif", "AVIF"), ("a.ppm", "PPM"), ("a", "PNG")])
def test_a_picture_is_known_by_its_content_and_keeps_its_format(photo, tmp_path, name, kind):
    Image.fromarray(photo[..., ::-1]).save(tmp_path / name, kind, quality=95)
    solid(tmp_path / name, tmp_path / "out" / name)
    assert Image.open(tmp_path / "out" / name).format == kind and not showing(
        photo, read_picture(tmp_path / "out" / name)
    )


@pytest.mark.parametrize(
    ("name", "muxer", "codec"),
    [
        ("a.h264", "h264", "libx264"),
        ("a.h265", "hevc", "libx265"),
        ("a.mpg", "mpeg", "mpeg2video"),
        ("a.wmv", "asf", "wmv2"),
        ("a.flv", "flv", "flv"),
        ("a.ogv", "ogg", "libvpx"),
        ("a.mxf", "mxf", "mpeg2video"),
        ("a.LRV", "mp4", "libx264"),
        ("a.insv", "mp4", "libx264"),
    ],
)
def test_a_video_keeps_its_container_and_its_frames(photo, tmp_path, name, muxer, codec):
    encode(str(tmp_path / name), [photo] * 5, codec, muxer)
    solid(tmp_path / name, tmp_path / "out" / name)
    frames = list(video := VideoReader(tmp_path / "out" / name))
    assert muxer in video.demuxers and np.diff([frame.time_us for frame in frames]).tolist() == [40_000] * 4
    assert not any(showing(photo, frame.images[0]) for frame in frames)
    assert np.abs(frames[-1].images[0].astype(int) - photo)[190:].mean() < 6


def test_text_playlists_and_raw_files_are_not_footage(photo, tmp_path):
    (folder := tmp_path / "in").mkdir()
    encode(str(tmp_path / "outside.ts"), [photo] * 2)
    (folder / "notes.txt").write_text("a line of text\n" * 200)
    (folder / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n../outside.ts\n#EXT-X-ENDLIST\n")
    Image.fromarray(photo).save(folder / "renamed.tif", tiffinfo={50706: b"\1\4\0\0"})
    (folder / "a.DNG").write_bytes(b"II*\0")
    summary = solid(folder, tmp_path / "out")
    assert len(summary.not_media) == 2 and ["raw file. Develop it" in each for each in summary.failures] == [True] * 2


@pytest.mark.parametrize(("codec", "ending", "written"), [(None, ".mp4", "hevc"), ("ffv1", ".mkv", "ffv1")])
def test_ten_bits_stay_ten_bits(photo, tmp_path, codec, ending, written):
    image = 257 * photo.astype(np.uint16)
    image[192:] = np.linspace(30_000, 32_560, 192)[:, None]  # ten levels in 8 bits
    encode(str(tmp_path / "in.mkv"), [image] * 2, "ffv1", pixels="yuv420p10le")
    solid(tmp_path / "in.mkv", tmp_path / f"out{ending}", codec=codec, quality=4)
    with av.open(str(tmp_path / f"out{ending}")) as container:
        frame = next(container.decode(video=0))
        assert (container.streams[0].name, frame.format.name) == (written, "yuv420p10le")
    assert len(np.unique(frame.to_ndarray(format="gray10le")[230])) > 25
    assert not showing(photo, frame.to_ndarray(format="bgr24"))
    with pytest.raises(InputError, match="cannot hold prores"):
        solid(tmp_path / "in.mkv", tmp_path / "out.mp4", codec="prores")


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("ending", [".jpg", ".png"])
def test_a_photo_keeps_its_projection_and_on_request_its_survey_tags(photo, tmp_path, keep, ending):
    exif = Image.Exif()
    exif.update(
        {0x010F: "DJI", 0x013B: "Ann", 0x8769: {0x920A: 8.8, 0x927C: b"Ann" * 9}, 0x8825: {2: (47.0, 23.0, 1.5)}}
    )
    Image.fromarray(photo).save(tmp_path / "in.jpg", exif=exif, xmp=XMP.encode())
    solid(tmp_path / "in.jpg", target := tmp_path / f"out{ending}", keep_location=keep)
    stored, tags = target.read_bytes(), Image.open(target).getexif()
    assert b'GPano:ProjectionType="equirectangular"' in stored and b'"Ann' not in stored and b"AnnAnn" not in stored
    assert (b"GimbalYawDegree" in stored) == keep and 0x013B not in tags
    kept = tags.get(0x010F), tags.get_ifd(0x8769).get(0x920A), tags.get_ifd(0x8825).get(2)
    assert kept == (("DJI", 8.8, (47, 23, 1.5)) if keep else (None,) * 3)


@pytest.mark.parametrize("keep", [False, True])
def test_a_drones_telemetry_stays_on_request(photo, tmp_path, keep):
    (tmp_path / "a.srt").write_text("1\n00:00:00,000 --> 00:00:00,080\n[latitude: 47.397742]\n\n")
    encode(str(tmp_path / "in.mkv"), [photo] * 3, subtitles=tmp_path / "a.srt")
    summary = solid(tmp_path / "in.mkv", tmp_path / "out.mkv", keep_location=keep)
    assert (b"47.397742" in (tmp_path / "out.mkv").read_bytes()) == keep == ("subtitles" not in summary.dropped)


def test_360_video_keeps_its_projection_for_ffmpeg(photo, tmp_path):
    encode(str(tmp_path / "in.mp4"), [photo] * 2)
    tag_as_equirectangular(tmp_path / "in.mp4", "top-bottom")
    solid(tmp_path / "in.mp4", tmp_path / "out.mp4")
    assert len(list(video := VideoReader(tmp_path / "out.mp4"))) == 2 and video.projection == "top-bottom"
    assert "the projection tag" in solid(tmp_path / "in.mp4", tmp_path / "out.mkv").dropped


def test_a_stream_whose_size_changes_is_letterboxed(tmp_path):
    parts = [BytesIO(), BytesIO()]
    for part, shape in zip(parts, ((96, 192, 3), (128, 128, 3))):
        encode(part, [np.full(shape, 200, np.uint8)] * 3, muxer="mpegts")
    (tmp_path / "in.ts").write_bytes(b"".join(part.getvalue() for part in parts))
    assert (list(VideoReader(tmp_path / "in.ts"))[-1].images[0][..., 0] > 100).sum(axis=1).tolist() == [96] * 96


def test_a_video_that_was_cut_off_is_salvaged_on_request(photo, tmp_path):
    noise = np.random.default_rng(0).integers(20, size=(50, *photo.shape), dtype=np.uint8)
    encode(str(tmp_path / "in.mkv"), list(photo // 2 + noise), bf="0", preset="ultrafast")
    whole = (tmp_path / "in.mkv").read_bytes()
    (tmp_path / "in.mkv").write_bytes(whole[: len(whole) // 4])
    with pytest.raises(InputError, match="--salvage"):
        solid(tmp_path / "in.mkv", tmp_path / "out.mkv")
    summary = solid(tmp_path / "in.mkv", tmp_path / "out.mkv", salvage=True)
    assert 5 < len(list(VideoReader(tmp_path / "out.mkv"))) == summary.frames < 15 and "of 2.0 s" in summary.lost[-1]


def test_a_projection_tag_is_kept_even_if_its_prefix_is_not_declared(photo, tmp_path):
    Image.fromarray(photo).save(tmp_path / "in.jpg", xmp=b'<?xpacket begin=""?><x GPano:ProjectionType="cylindrical"/>')
    solid(tmp_path / "in.jpg", tmp_path / "out.jpg")
    assert b'GPano:ProjectionType="cylindrical"' in Image.open(tmp_path / "out.jpg").info["xmp"]


def test_a_pgm_of_16_bits_stays_one(photo, tmp_path):
    grey = 16 * photo[..., 1].astype(np.uint16)
    Image.fromarray(grey).save(tmp_path / "in.pgm")
    solid(tmp_path / "in.pgm", tmp_path / "out.pgm")
    new = np.asarray(Image.open(tmp_path / "out.pgm"))
    assert np.array_equal(new[220:], grey[220:]) and np.ptp(new[90:120, 80:110]) == 0
