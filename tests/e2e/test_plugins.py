"""The user's own anonymizer in `anonymize`, `evaluate` and `slam`."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
from support.sequences import write_dotted_kitti

from veilwing import AnonymizeOptions, EvaluateOptions, InputError, SlamOptions, anonymize, evaluate, study_slam
from veilwing.anonymizer.footage.video.formats import Encoding
from veilwing.anonymizer.footage.video.reader import VideoReader
from veilwing.anonymizer.footage.video.writer import VideoOptions, video_writer

PLUGINS = """
def negative(seed):
    return lambda frame: [255 - image for image in frame.images]

def black(seed):
    return lambda frame: [0 * image for image in frame.images]

def exits_later(seed):
    return lambda frame: __import__("sys").exit() if frame.time_us else frame.images

def fails_later(seed):
    return lambda frame: [image // (frame.time_us == 0 or None) for image in frame.images]
"""


@pytest.fixture(autouse=True)
def _plugins(tmp_path, monkeypatch):
    (tmp_path / "own_plugins.py").write_text(PLUGINS)
    monkeypatch.syspath_prepend(tmp_path)


def test_footage_goes_through_it_and_an_error_leaves_no_file(photo, tmp_path):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in/a.png"), photo)
    with video_writer(tmp_path / "in/b.mp4", Fraction(10), VideoOptions(Encoding(quality=8))) as write:
        for number in range(3):
            write(100_000 * number, photo)
    summary = anonymize(tmp_path / "in", tmp_path / "out", AnonymizeOptions("own_plugins:negative"))
    assert (summary.files, summary.frames, summary.method.split()[0]) == (2, 4, "own_plugins:negative")
    assert np.array_equal(cv2.imread(str(tmp_path / "out/a.png")), 255 - photo)
    assert [cv2.absdiff(each.images[0], 255 - photo).mean() < 5 for each in VideoReader(tmp_path / "out/b.mp4")] == [
        1
    ] * 3
    with pytest.raises(InputError, match=r"failed on b\.mp4: TypeError"):
        anonymize(tmp_path / "in/b.mp4", tmp_path / "c.mp4", AnonymizeOptions("own_plugins:fails_later"))
    with pytest.raises(InputError, match=r"it called sys\.exit"):
        anonymize(tmp_path / "in/b.mp4", tmp_path / "c.mp4", AnonymizeOptions("own_plugins:exits_later"))
    assert not (tmp_path / "c.mp4").exists()
    with pytest.raises(InputError, match="--review and --edits"):
        anonymize(tmp_path / "in", tmp_path / "out", AnonymizeOptions("own_plugins:black", review=tmp_path / "review"))


def test_it_is_evaluated_beside_ours(gallery, tmp_path):
    for number, face in enumerate(gallery[:4]):
        (folder := tmp_path / "people" / str(number)).mkdir(parents=True)
        for name, image in (("a.png", face.image), ("b.png", face.image[:, ::-1])):
            cv2.imwrite(str(folder / name), image)
    options = EvaluateOptions(["own_plugins:black", "none"], seeds=1)
    black, untouched = evaluate(tmp_path / "people", tmp_path / "out", options).methods
    assert (black.name, black.metrics["face_rate"].value, untouched.metrics["face_rate"].value) == (
        options.methods[0],
        0,
        1,
    )


def test_a_slam_study_plays_its_frames(tmp_path):
    options = SlamOptions(runs=2, method="own_plugins:negative")
    result = study_slam(write_dotted_kitti(tmp_path), tmp_path / "out", options)
    assert (result.frames_changed, result.rig["anonymizer"].split()[0]) == (2, options.method)
