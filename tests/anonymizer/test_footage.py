import errno
import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageSequence
from rich.progress import Progress

from veilwing.anonymizer.footage.files import Footage, FootageOptions
from veilwing.anonymizer.footage.pictures import read_picture
from veilwing.anonymizer.footage.video.reader import VideoReader
from veilwing.anonymizer.footage.video.writer import video_writer
from veilwing.anonymizer.pipeline import BuiltinAnonymizer
from veilwing.anonymizer.privacy.exposure.raw_detail import raw_detail_share
from veilwing.core.errors import InputError, RigError

TIMES_US = [0, 100_000, 200_000, 500_000, 600_000]


@pytest.fixture
def anonymize(detector, semantic):
    return Footage(BuiltinAnonymizer(detector, semantic), FootageOptions(0), Progress(disable=True)).anonymize


def assert_only_the_face_changed(before, after):
    face = np.zeros(before.shape[:2], bool)
    face[70:135, 66:126] = True
    assert after.shape == before.shape
    assert raw_detail_share(before, after, face) < 0.1
    assert np.abs(after.astype(int) - before)[190:].mean() < 6


def write_video(path, image, times_us=TIMES_US):
    with video_writer(path, Fraction(10)) as write:
        for time_us in times_us:
            write(time_us, image)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "RGBA"), ("é b.JPG", "CMYK"), ("a.webp", "RGB"), ("a.tiff", "L"), ("a.bmp", "P")]
)
def test_a_picture_comes_out_with_a_new_face(anonymize, photo, tmp_path, name, mode):
    Image.fromarray(photo[..., ::-1]).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    anonymize(tmp_path / name, tmp_path / "out" / name)
    assert_only_the_face_changed(read_picture(tmp_path / name), read_picture(tmp_path / "out" / name))


def test_sixteen_bit_grey_is_scaled(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((4, 4), 100 * 257, np.uint16))
    assert (read_picture(tmp_path / "a.png") == 100).all()


def test_pixels_of_unknown_range_are_refused(tmp_path):
    Image.new("F", (4, 4), 0.5).save(tmp_path / "a.tiff")
    with pytest.raises(InputError, match="32-bit"):
        read_picture(tmp_path / "a.tiff")


def test_a_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    Image.new("RGB", (4, 4), "red").save(tmp_path / "a.png", icc_profile=swapped)
    assert read_picture(tmp_path / "a.png")[0, 0] == pytest.approx([255, 0, 0], abs=2)


def test_a_file_that_cannot_be_written_stops_nothing(anonymize, photo, tmp_path):
    for name in ("in/a/b.png", "in/z.png", "out/a"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo).save(tmp_path / name, "png")
    (tmp_path / "in/link").symlink_to(tmp_path / "in/a")
    summary = anonymize(tmp_path / "in", tmp_path / "out")
    assert (summary.files, summary.not_media) == (1, [tmp_path / "in/link"])
    assert "b.png could not be written" in summary.failures[0]


def test_a_rotated_photo_is_turned_upright_and_loses_its_metadata(anonymize, photo, tmp_path):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x013B: "Somebody"})
    Image.fromarray(np.rot90(photo)[..., ::-1]).save(tmp_path / "in.jpg", exif=exif, quality=95)
    anonymize(tmp_path / "in.jpg", tmp_path / "out.jpg")
    assert_only_the_face_changed(photo, cv2.imread(str(tmp_path / "out.jpg")))
    assert b"Somebody" not in (tmp_path / "out.jpg").read_bytes()


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".webm", ".MOV", ".avi", ".gif", ".MTS"])
def test_a_video_keeps_its_size_frames_and_times(anonymize, photo, tmp_path, ending):
    odd, times, source = photo[:255, :191].copy(), TIMES_US, tmp_path / ("in.avi" if ending == ".avi" else "in.mp4")
    write_video(source, odd, times)
    anonymize(source, tmp_path / f"out{ending}")
    with av.open(tmp_path / f"out{ending}") as container:
        frames = list(container.decode(video=0))
    stamps = [frame.dts / 10 if ending == ".avi" else frame.time for frame in frames]  # AVI only counts its frames
    assert [round((stamp - stamps[0]) * 1e6) for stamp in stamps] == times
    for frame in frames:
        assert_only_the_face_changed(odd, frame.to_ndarray(format="bgr24"))


def test_a_phones_portrait_video_is_turned_upright(anonymize, photo, tmp_path):
    with av.open(tmp_path / "in.mp4", "w") as container:
        stream = container.add_stream("libx264", 10, width=256, height=192)
        stream.set_display_rotation(-90)
        container.mux(
            stream.encode(av.VideoFrame.from_ndarray(np.rot90(photo).copy(), format="bgr24")) + stream.encode()
        )
    anonymize(tmp_path / "in.mp4", tmp_path / "out.mp4")
    assert_only_the_face_changed(photo, cv2.VideoCapture(str(tmp_path / "out.mp4")).read()[1])


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".avi", ".gif"])
def test_a_truncated_video_is_refused_and_leaves_nothing(anonymize, tmp_path, ending):
    path, rng = tmp_path / f"in{ending}", np.random.default_rng(0)
    with video_writer(path, Fraction(10)) as write:
        for frame in range(40):
            write(frame * 100_000, rng.integers(256, size=(64, 64, 3), dtype=np.uint8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=path.name):
        anonymize(path, tmp_path / "out.mp4")
    assert list(tmp_path.iterdir()) == [path]


def test_in_a_folder_a_bad_file_stops_nothing_and_nothing_is_copied_through(veilwing, photo, tmp_path):
    (tmp_path / "in/day 1").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "in/day 1/z.png"), photo)
    write_video(tmp_path / "in/clip.mp4", photo)
    (tmp_path / "in/broken.jpg").write_bytes(cv2.imencode(".jpg", photo)[1][:3000])
    (tmp_path / "in/[b]notes.txt").write_text("who was there")
    done = veilwing("anonymize", tmp_path / "in", "-o", tmp_path / "out")
    assert done.returncode == 2
    assert "broken.jpg" in done.stderr
    assert "[b]notes.txt" in done.stdout
    assert sorted(path.name for path in (tmp_path / "out").rglob("*.*")) == ["clip.mp4", "z.png"]
    assert_only_the_face_changed(photo, cv2.imread(str(tmp_path / "out/day 1/z.png")))


@pytest.mark.parametrize(
    ("source", "target"),
    [("in/a.png", "in/a.png"), ("in/a.png", "in"), ("in", "in"), ("in", "in/out"), ("in", "."), ("in/a.png", "a.mp4")],
)
def test_the_input_is_never_overwritten(anonymize, photo, tmp_path, source, target):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in/a.png"), photo)
    with pytest.raises(InputError):
        anonymize(tmp_path / source, tmp_path / target)
    assert np.array_equal(cv2.imread(str(tmp_path / "in/a.png")), photo)


def test_a_picture_past_the_limit_is_refused(tmp_path):
    Image.new("1", (9000, 8000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="limit of 64 megapixels"):
        read_picture(tmp_path / "huge.png")


def test_transparency_stays_and_what_it_hides_goes(anonymize, photo, tmp_path):
    alpha = np.tile(np.repeat([255, 0, 3], 192), (256, 1))
    Image.fromarray(np.dstack([np.tile(photo[..., ::-1], (1, 3, 1)), alpha]).astype(np.uint8)).save(tmp_path / "a.png")
    anonymize(tmp_path / "a.png", tmp_path / "b.png")
    result = np.asarray(Image.open(tmp_path / "b.png"))
    assert not result[:, 200:].any()
    assert (result[:, :192, 3] == 255).all()
    assert_only_the_face_changed(photo, result[:, :192, 2::-1])


@pytest.mark.parametrize(("gain", "offset"), [(256, 0), (4, 0), (4, 20000)])
def test_a_face_is_found_in_any_part_of_sixteen_bits_and_the_rest_stays(anonymize, photo, tmp_path, gain, offset):
    deep = gain * cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY).astype(np.uint16) + offset + 1
    deep[-1, -1] = 65535  # a hot pixel
    cv2.imwrite(str(tmp_path / "a.png"), deep)
    anonymize(tmp_path / "a.png", tmp_path / "b.png")
    result = cv2.imread(str(tmp_path / "b.png"), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(result[200:], deep[200:])
    assert_only_the_face_changed(
        *(np.dstack([(each - offset) // gain] * 3).astype(np.uint8) for each in (deep, result))
    )


def muxed(path, image, codec="libx264", pixels="yuv420p", options=None, extras=lambda container: list):
    with av.open(path, "w") as container:
        container.metadata["location"] = "+48.8577+002.2950/"
        add_extras = extras(container)
        stream = container.add_stream(codec, 10, options or {}, width=192, height=256, pix_fmt=pixels)
        for number in range(5):
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode() + add_extras())


def test_a_preview_track_and_tags_that_are_not_utf_8_change_nothing(veilwing, photo, tmp_path):
    muxed(tmp_path / "in.mkv", photo, extras=sound_and_cover_art)
    clean = (tmp_path / "in.mkv").read_bytes()
    assert b"+48.8577" in clean
    (tmp_path / "in.mkv").write_bytes(clean.replace(b"+48.8577", "Besançon".encode("latin-1")))
    done = veilwing("anonymize", tmp_path / "in.mkv", "-o", tmp_path / "out.mkv", "--keep-audio")
    assert "Faces replaced: 5." in done.stdout


def sound_and_cover_art(container):
    art = container.add_stream("mjpeg", width=64, height=64, pix_fmt="yuvj420p")
    art.disposition = av.stream.Disposition.attached_pic
    sound = container.add_stream("aac", 8000, layout="mono")
    hum = av.AudioFrame.from_ndarray(np.sin(np.arange(4000, dtype=np.float32))[None], "fltp", "mono")
    hum.sample_rate = 8000
    return lambda: art.encode(av.VideoFrame(64, 64, "yuvj420p")) + art.encode() + sound.encode(hum) + sound.encode()


@pytest.mark.parametrize("keep", [False, True])
def test_sound_goes_unless_it_is_wanted_and_places_and_cover_art_always_do(veilwing, photo, tmp_path, keep):
    muxed(tmp_path / "in.mp4", photo, extras=sound_and_cover_art)
    done = veilwing("anonymize", tmp_path / "in.mp4", "-o", tmp_path / "out.mp4", *["--keep-audio"] * keep)
    assert ("metadata, sound" in done.stdout) != keep
    assert "cover art" in done.stdout
    assert "Faces replaced: 5." in done.stdout
    with av.open(tmp_path / "in.mp4") as before, av.open(tmp_path / "out.mp4") as after:
        assert [stream.type for stream in after.streams] == ["video", *["audio"] * keep]
        assert "location" in before.metadata.keys() - after.metadata.keys()
        if keep:
            assert list(map(bytes, after.demux(audio=0))) == list(map(bytes, before.demux(audio=0)))


@pytest.mark.parametrize(
    ("codec", "pixels", "options"),
    [
        (
            "libx265",
            "yuv420p10le",
            {"color_trc": "arib-std-b67", "color_primaries": "bt2020", "colorspace": "bt2020nc"},
        ),
        ("libx264", "yuv420p", {"flags": "+ildct+ilme", "colorspace": "bt709"}),
        ("libx264", "yuvj420p", {}),
    ],
)
def test_deep_interlaced_and_full_range_video_keeps_its_frames_and_colours(
    anonymize, photo, tmp_path, codec, pixels, options
):
    photo[200:] = (30, 60, 220)
    muxed(tmp_path / "in.mp4", photo, codec, pixels, options)
    anonymize(tmp_path / "in.mp4", tmp_path / "out.mp4")
    with av.open(tmp_path / "in.mp4") as before, av.open(tmp_path / "out.mp4") as after:
        pairs = list(zip(before.decode(video=0), after.decode(video=0), strict=True))
    for old, new in pairs:
        assert (new.time, new.color_trc, new.colorspace) == (old.time, old.color_trc, old.colorspace)
        old, new = (each.to_ndarray(format="bgr24", src_color_range=each.color_range) for each in (old, new))
        assert_only_the_face_changed(old, new)
        assert new[220:].mean(axis=(0, 1)) == pytest.approx(old[220:].mean(axis=(0, 1)), abs=4)


def test_a_gif_keeps_every_frames_length(anonymize, photo, tmp_path):
    frames = [Image.fromarray(np.roll(photo, shift, axis=1)[..., ::-1]) for shift in range(3)]
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:], duration=[50, 200, 900])
    anonymize(tmp_path / "a.gif", tmp_path / "b.gif")
    assert [frame.info["duration"] for frame in ImageSequence.Iterator(Image.open(tmp_path / "b.gif"))] == [
        50,
        200,
        900,
    ]


def test_a_second_run_goes_on_and_trusts_no_file_that_it_did_not_write(anonymize, photo, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "abc":
        cv2.imwrite(str(tmp_path / f"in/{name}.png"), photo)
    anonymize(tmp_path / "in", tmp_path / "out")
    first = (tmp_path / "out/b.png").read_bytes()
    (tmp_path / "out/b.png").unlink()
    (tmp_path / "out/c.png").write_bytes((tmp_path / "in/c.png").read_bytes())
    summary = anonymize(tmp_path / "in", tmp_path / "out")
    assert (summary.already_done, summary.files) == (1, 2)
    assert (tmp_path / "out/b.png").read_bytes() == first
    assert_only_the_face_changed(photo, cv2.imread(str(tmp_path / "out/c.png")))
    (tmp_path / "in/a.png").unlink()
    (tmp_path / "in/a.png").symlink_to(tmp_path / "gone.png")
    summary = anonymize(tmp_path / "in", tmp_path / "out")
    assert (summary.already_done, len(summary.failures)) == (2, 1)


def test_a_full_disk_stops_a_folder_at_once_and_leaves_no_half(anonymize, photo, tmp_path, monkeypatch):
    def fill(picture, path, *_, **__):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in/a.png"), photo)
    monkeypatch.setattr(Image.Image, "save", fill)
    with pytest.raises(RigError, match="No space left"):
        anonymize(tmp_path / "in", tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


# Once half a file lies there, it signals itself in a place that drops the exception, as PyAV can.
STOPPING = """
import contextlib, pathlib, signal, threading
from veilwing.anonymizer.footage.video.writer import _Pictures
from veilwing.cli import main
def flush(pictures, flush=_Pictures.flush):
    flush(pictures)
    print(len(list(pathlib.Path("out").iterdir())))
    with contextlib.suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGTERM)
    threading.Event().wait()
_Pictures.flush = flush
main()
"""


def test_stopping_leaves_no_half(photo, tmp_path):
    write_video(tmp_path / "in.mp4", photo)
    command = [sys.executable, "-c", STOPPING, "anonymize", "in.mp4", "-o", "out/a.mp4"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=120)
    assert (done.stdout, done.stderr.strip(), done.returncode) == ("1\n", "Stopped.", 130)
    assert not list((tmp_path / "out").iterdir())


def test_joined_streams_run_on_in_time(photo, tmp_path):
    write_video(tmp_path / "a.ts", photo, range(0, 500_000, 100_000))
    (tmp_path / "b.ts").write_bytes(2 * (tmp_path / "a.ts").read_bytes())
    assert np.diff([frame.time_us for frame in VideoReader(tmp_path / "b.ts")]).tolist() == [100_000] * 9


def test_a_matroska_file_that_lost_its_tags_with_its_end_is_refused(tmp_path):
    with video_writer(path := tmp_path / "a.mkv", Fraction(10)) as write:
        for frame, image in enumerate(np.random.default_rng(0).integers(256, size=(40, 64, 64, 3), dtype=np.uint8)):
            write(frame * 100_000, image)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2].replace(b"DURATION", b"DURATI0N"))
    with pytest.raises(InputError, match="cut short"):
        list(VideoReader(path))
