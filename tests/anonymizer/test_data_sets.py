"""Folders of frames, which must come out as sequences that SLAM can read."""

import cv2
import numpy as np
import pytest
from PIL import Image
from test_bags import showing

from veilwing import AnonymizeOptions, anonymize
from veilwing.anonymizer.footage.data_sets.layouts import data_sets_among
from veilwing.slam_eval.datasets.layouts import read_sequence

FACE = np.s_[75:130, 70:122]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content) if isinstance(content, str) else cv2.imwrite(str(folder / name), content)


def face_shaped_depth(photo):
    """A head at 1 m, with 4 cm of relief from the picture, before a wall that slopes away from 3 m."""
    depth = np.tile(np.linspace(3, 4, photo.shape[1], dtype=np.float32), (len(photo), 1))
    depth[55:140, 60:132] = 1 + photo[55:140, 60:132, 1] / 255 * 0.04
    return depth


def assert_one_new_face(photo, images):
    """Two frames of one new face differ by 2 to 4 levels on average, and two new faces by 11 or more."""
    assert not any(showing(photo, image) for image in images)
    assert max(np.abs(image[FACE].astype(int) - images[0][FACE]).mean() for image in images) < 7


def test_a_tum_sequence_keeps_its_times_and_its_depth_but_no_face(photo, tmp_path):
    depth, times = (5000 * face_shaped_depth(photo)).astype(np.uint16), ["1.00", "1.03", "1.07"]
    files = {f"{kind}/{time}.png": each for time in times for kind, each in (("rgb", photo), ("depth", depth))}
    files |= {
        f"{kind}.txt": "\ufeff# a\r\n" + "".join(f"{t} {kind}/{t}.png\r\n" for t in times) for kind in ("rgb", "depth")
    }
    files |= {"groundtruth.txt": "1 0 0 0 0 0 0 1\n1.1 1 0 0 0 0 0 1", "notes.txt": "with Ann", "../secret.png": photo}
    files["rgb.txt"] += "# 2 ../secret.png\n"
    write(tmp_path / "in", files)
    summary = anonymize(tmp_path / "in", tmp_path / "out")
    assert (summary.frames, summary.failures, summary.not_media) == (3, [], [])
    assert not (tmp_path / "out/notes.txt").exists()
    before, after = (read_sequence(tmp_path / name, lens=[200, 200, 96, 128]) for name in ("in", "out"))
    assert (after.times_us, after.truth.keys()) == (before.times_us, before.truth.keys())
    assert_one_new_face(photo, [frame.images[0] for frame, _ in after.frames()])
    for _, metres in after.frames():
        assert np.ptp(metres[FACE]) == 0 and metres[100, 96] == pytest.approx(1.02, abs=0.02)
        assert np.array_equal(metres[220:], depth[220:] / 5000)
    assert anonymize(tmp_path / "in", tmp_path / "out").already_done == 1


@pytest.mark.parametrize("keep_location", [False, True])
def test_euroc_has_one_face_in_both_eyes_and_no_global_position(photo, tmp_path, keep_location):
    files = {"mav0/imu0/data.csv": "#t,w\n1,0,0,0,0,0,9.8", "mav0/gps0/data.csv": "1,47.3,8.5"}
    files["mav0/state_groundtruth_estimate0/data.csv"] = "#t,x,y\n1,465000.1,5249000.2,0,1,0,0,0"
    for eye, stamps in (("cam0", (10**9, 11 * 10**8)), ("cam1", (10**9, 11 * 10**8, 12 * 10**8))):
        files[f"mav0/{eye}/data.csv"] = "#timestamp [ns],filename\n" + "".join(f"{t},{t}.png\n" for t in stamps)
        files |= {f"mav0/{eye}/data/{t}.png": photo for t in stamps} | {f"mav0/{eye}/sensor.yaml": "rate_hz: 10"}
    write(tmp_path / "in", files)
    anonymize(tmp_path / "in", tmp_path / "out", AnonymizeOptions(keep_location=keep_location))
    lost = {name for name in files if not (tmp_path / "out" / name).exists()}
    assert lost == (set() if keep_location else {"mav0/gps0/data.csv", "mav0/state_groundtruth_estimate0/data.csv"})
    assert_one_new_face(photo, [cv2.imread(str(path)) for path in (tmp_path / "out").rglob("*.png")])


def test_kitti_and_numbered_frames_are_sequences_and_photographs_are_not(photo, gallery, tmp_path):
    files = {f"sequences/00/image_{eye}/00000{n}.png": photo for eye in range(4) for n in range(2)}
    files |= {"sequences/00/times.txt": "0.0e0\n1.0e-1", "sequences/00/calib.txt": "P0:", "poses/00.txt": "1 0 0"}
    files |= {f"{eye}/frame_{n}.jpg": np.roll(photo, n, axis=1) for eye in ("left", "right") for n in (9, 10, 11)}
    files |= {f"people/{n}.png": cv2.flip(gallery[n].image, n % 2) for n in range(5)}
    write(tmp_path, files)
    exif = Image.Exif()
    exif[0x8769] = {0x829A: 0.01}
    for n in range(3):
        Image.fromarray(photo).save(tmp_path / f"DJI_000{n}.JPG", exif=exif)
    found = data_sets_among(tmp_path, [path for path in tmp_path.rglob("*") if path.is_file()])
    described = {
        each.path.relative_to(tmp_path).as_posix(): [(one.name, len(one.eyes)) for one in each.sequences]
        for each in found
    }
    assert described == {"poses": [], "sequences/00": [("image_0", 2), ("image_2", 2)], "left": [("left", 2)]}
    assert [path.stem for path in found[-1].sequences[0].eyes[0].values()] == ["frame_9", "frame_10", "frame_11"]


def test_an_edit_may_name_one_frames_file(photo, tmp_path):
    write(tmp_path / "in", {f"{n}.png": photo for n in range(3)})
    (tmp_path / "edits.json").write_text('{"exempt": [{"file": "1.png", "track": "f0x96y103"}]}')
    anonymize(tmp_path / "in", tmp_path / "out", AnonymizeOptions(method="solid", edits=tmp_path / "edits.json"))
    assert [showing(photo, cv2.imread(str(tmp_path / f"out/{n}.png"))) for n in range(3)] == [False, True, False]
