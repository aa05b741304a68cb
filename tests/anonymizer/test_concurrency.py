"""Sharing work among threads, processes and seeds changes no pixel."""

import cv2
import numpy as np
import pytest

from veilwing import AnonymizeOptions, AnonymizerConfig, RawFrame, anonymize, load_anonymizer
from veilwing.anonymizer.footage.planning import search
from veilwing.anonymizer.footage.streams import Streams
from veilwing.core.errors import RigError
from veilwing.scenarios import footage


@pytest.mark.parametrize("region", ["head", "person"])
def test_frames_may_be_painted_long_after_they_were_covered(photo, region):
    anonymizer, wide = (
        load_anonymizer(AnonymizerConfig(region=region)),
        np.pad(photo, ((40, 0), (40, 80), (0, 0)), "edge"),
    )
    # Uneven intervals, so that some faces are moved and others are smoothed against their last.
    times_us = np.cumsum([0, 33_000, 33_000, 100_000, 33_000, 150_000, 90_000]).tolist()
    frames = [RawFrame(time_us, (np.roll(wide, 3 * number, axis=1),)) for number, time_us in enumerate(times_us)]
    in_turn, lagging = (
        Streams("", anonymizer, np.random.default_rng(0), (), None, False, lambda: None).first_pass(frames)
        for _ in range(2)
    )
    covered = [lagging.cover(raw) for raw in frames]
    for raw, paint in zip(frames, covered):
        [expected] = in_turn.conceal(raw).images
        assert np.array_equal(paint().images[0], expected) and not np.array_equal(expected, raw.images[0])


def test_a_picture_that_is_searched_once_comes_out_as_from_a_stream_with_each_seed(photo):
    anonymizer = load_anonymizer(AnonymizerConfig())
    first, second = map(anonymizer.for_any_seed(photo), (1, 2))
    assert np.array_equal(second, anonymizer.start(2)(RawFrame(0, (photo,))).frame.images[0])
    assert not np.array_equal(first, second)


def test_doubtful_boxes_get_the_same_scores_on_threads(photo, detector, monkeypatch):
    image = np.hstack([cv2.resize(photo, (width, 40), interpolation=cv2.INTER_AREA) for width in (16, 18, 20, 22)])
    scores = [face.score for face in search.search(detector, image, thorough=False).faces]
    monkeypatch.setattr(search, "_ON_THREADS_FROM_PIXELS", 0)
    assert [face.score for face in search.search(detector, image, thorough=False).faces] == scores
    assert len({score for score in scores if score < search.CERTAIN_SCORE}) > 1


def test_many_small_pictures_come_out_of_processes_as_they_do_of_threads(photo, tmp_path, monkeypatch):
    (source := tmp_path / "in").mkdir()
    for name in "abc":
        cv2.imwrite(str(source / f"{name}.jpg"), photo)
    (source / "broken.jpg").write_bytes(b"\xff\xd8")
    cv2.imwrite(str(source / "large.bmp"), photo)
    anonymize(source, tmp_path / "threads", AnonymizeOptions(seed=1))
    shared, share = [], footage._shared_out
    monkeypatch.setattr(footage, "_shared_out", lambda *given: shared.extend(given[-1]) or share(*given))
    monkeypatch.setattr(footage, "_MANY_PICTURES", 4)
    monkeypatch.setattr(footage, "cores", lambda: 2)
    summary = anonymize(source, tmp_path / "processes", AnonymizeOptions(seed=1))
    assert shared == ["a.jpg", "b.jpg", "broken.jpg", "c.jpg"]
    assert (summary.files, summary.replaced, len(summary.failures)) == (4, 4, 1)
    for path in (tmp_path / "threads").iterdir():
        assert path.read_bytes() == (tmp_path / "processes" / path.name).read_bytes()
    assert anonymize(source, tmp_path / "processes", AnonymizeOptions(seed=1)).already_done == 4


def test_a_full_disk_in_one_of_those_processes_ends_the_folder(photo, tmp_path, monkeypatch):
    (source := tmp_path / "in").mkdir()
    cv2.imwrite(str(source / "a.jpg"), photo)
    monkeypatch.setattr(footage, "_MANY_PICTURES", 1)
    monkeypatch.setattr(footage, "cores", lambda: 2)
    monkeypatch.setattr(footage.Engine, "map", lambda *_, **__: iter([(["a.jpg"], RigError("No space left."))]))
    with pytest.raises(RigError, match="No space left"):
        anonymize(source, tmp_path / "out")
