"""A detector of the user's own, and the checks for plug-ins."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from veilwing import AnonymizerConfig, InputError, RawFrame, check_anonymizer, check_detector, load_anonymizer

EXAMPLES = Path(__file__).parents[2] / "examples/suite"


def test_the_examples_and_our_own_anonymizer_conform():
    check_detector(runpy.run_path(EXAMPLES / "hog.py")["detect"])
    check_anonymizer(runpy.run_path(EXAMPLES / "frosted.py")["Frosted"])
    builtin = load_anonymizer(AnonymizerConfig())
    check_anonymizer(lambda seed: lambda frame: builtin.start(seed)(frame).frame.images)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (None, "empty list"),
        ([(1, 2, 3, 4)], "five numbers"),
        ([(60, 60, 20, 20, 0.9)], "second corner"),
        ([(1, 2, 30, 40, 90)], "from 0 to 1"),
        ([(0.3, 0.3, 0.7, 0.7, 0.9)], "clear face"),
        ([], "clear face"),
    ],
)
def test_a_wrong_detector_is_told_why(rows, said):
    with pytest.raises(AssertionError, match=said):
        check_detector(lambda image: rows)


@pytest.mark.parametrize(
    ("stream", "said"),
    [
        (lambda frame: frame.images[0], "an image for each"),
        (lambda frame: [0 * frame.images[0], *frame.images[1:]], "exposed in the right eye"),
        (lambda frame: [np.random.default_rng().integers(0, 9, x.shape, "u1") for x in frame.images], "same seed"),
    ],
)
def test_a_wrong_anonymizer_is_told_why(stream, said):
    with pytest.raises(AssertionError, match=said):
        check_anonymizer(lambda seed: stream)


def test_a_plug_in_detectors_face_is_painted(photo):
    anonymizer = load_anonymizer(AnonymizerConfig(detector="hog:detect", plugin_folder=EXAMPLES))
    faces = anonymizer.start(0)(RawFrame(0, (photo,))).faces[0]
    assert sum(face.surrogate.paintings for face in faces) == 1
    assert anonymizer.detector_name.startswith("hog:detect (sha256 ")


def test_a_detector_that_fails_is_refused_at_once_with_its_line(tmp_path):
    (tmp_path / "failing_detector.py").write_text("def detect(image):\n    return 1 / 0\n")
    with pytest.raises(InputError, match="detector failing_detector:detect failed at line 2: ZeroDivisionError"):
        load_anonymizer(AnonymizerConfig(detector="failing_detector:detect", plugin_folder=tmp_path))
