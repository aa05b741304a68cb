from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms
from rich.progress import Progress

from anonymizer.footage.files import Footage
from anonymizer.footage.pictures import read_picture
from anonymizer.footage.video import video_writer
from anonymizer.privacy.exposure import raw_detail_share
from veilwing_core.errors import InputError

TIMES_US = [0, 100_000, 200_000, 500_000, 600_000]


@pytest.fixture
def anonymize(detector, semantic):
    return Footage(detector, semantic, 0, Progress(disable=True)).anonymize


def assert_only_the_face_changed(before, after):
    face = np.zeros(before.shape[:2], bool)
    face[70:135, 66:126] = True
    assert after.shape == before.shape
    assert raw_detail_share(before, after, face) < 0.1
    assert np.abs(after.astype(int) - before)[190:].mean() < 6


def write_video(path, image, times_us=TIMES_US):
    with video_writer(path, Fraction(10)) as write:
        for time in times_us:
            write(time, image)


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


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".webm", ".MOV", ".avi", ".gif"])
def test_a_video_keeps_its_size_frames_and_times(anonymize, photo, tmp_path, ending):
    odd, times = photo[:255, :191].copy(), list(range(0, 500_000, 100_000)) if ending == ".avi" else TIMES_US
    write_video(tmp_path / "in.mp4", odd, times)
    anonymize(tmp_path / "in.mp4", tmp_path / f"out{ending}")
    with av.open(tmp_path / f"out{ending}") as container:
        frames = list(container.decode(video=0))
    assert [round((frame.time - frames[0].time) * 1e6) for frame in frames] == times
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


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".avi"])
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
