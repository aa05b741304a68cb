"""Exemptions: the review's lines remove only their own cover, and the summary lists what was spared."""

import json

import cv2
import numpy as np
import pytest

from veilwing import AnonymizeOptions, InputError, anonymize
from veilwing.anonymizer.detection.detector import Detection
from veilwing.anonymizer.footage import streams
from veilwing.anonymizer.footage.planning.search import SearchResult

SURE_BOX, DOUBTFUL_BOX = [150, 110, 180, 150], [40, 40, 200, 170]  # the second holds the first
FACE, ONLY_DOUBTFUL = np.s_[115:145, 155:175], np.s_[70:100, 70:110]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Anonymizes a picture with those two detections. Gives the summary, and whether each place is covered."""
    faces = [
        Detection(np.array(box, float), score, np.zeros((5, 2)))
        for box, score in ((SURE_BOX, 0.95), (DOUBTFUL_BOX, 0.45))
    ]
    monkeypatch.setattr(
        streams, "detect_in_stream", lambda _, frames, people: ((raw, [SearchResult(faces, [])]) for raw in frames)
    )
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in/a.png"), np.full((240, 320, 3), 200, np.uint8))

    def run(edits=None, **options):
        (tmp_path / "edits.json").write_text(json.dumps(edits or {}))
        options = AnonymizeOptions("solid", edits=tmp_path / "edits.json", **options)
        summary = anonymize(tmp_path / "in", tmp_path / "out", options)
        assert not summary.failures
        output = cv2.imread(str(tmp_path / "out/a.png"))
        return summary, (not output[FACE].any(), not output[ONLY_DOUBTFUL].any())

    return run


def test_marks_on_the_page_download_as_edits_that_do_what_the_page_says(run, page, check_page, tmp_path):
    def downloaded():
        with page.expect_download() as download:
            page.click("#download")
        return json.loads(download.value.path().read_text())

    assert run(review=tmp_path / "review")[1] == (True, True)
    check_page(tmp_path / "review/review.html", "a.png")
    page.locator(".cards > div", has_text="Covered, and perhaps no face").locator("input").check()
    assert "Uncovers whatever this cover hides" in page.inner_text("#marks")
    summary, covered = run(downloaded())
    assert covered == (True, False) and [track.score for track in summary.spared] == [0.45]

    page.click("#marks button")
    page.locator(".frame").scroll_into_view_if_needed()
    area = page.locator(".frame").bounding_box()
    for share, press in ((0.95, page.mouse.down), (0.85, page.mouse.up)):
        page.mouse.move(area["x"] + share * area["width"], area["y"] + share * area["height"])
        press()
    edits = downloaded()
    assert edits == {"add": [{"file": "a.png", "from": 0, "to": 0, "box": [272, 204, 304, 228]}], "exempt": []}
    assert run(edits)[1] == (True, True) and not cv2.imread(str(tmp_path / "out/a.png"))[204:228, 272:304].any()


def test_a_covers_own_box_exempts_that_cover_alone(run):
    assert run({"exempt": [{"file": "a.png", "box": DOUBTFUL_BOX, "from": 0, "to": 0.5}]})[1] == (True, False)


def test_a_drawn_box_spares_every_track_in_it_and_each_run_lists_them(run):
    for _ in range(2):
        summary, covered = run({"exempt": [{"file": "a.png", "box": [0, 0, 300, 200]}]})
        assert covered == (False, False)
        spared = sorted((track.file, track.name, track.score, track.frames) for track in summary.spared)
        assert spared == [("a.png", "f0x120y105", 0.45, 1), ("a.png", "f0x165y130", 0.95, 1)]


def test_the_command_lists_spared_tracks_also_from_other_processes(veilwing, photo, tmp_path):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in/a.png"), photo)
    (tmp_path / "edits.json").write_text('{"exempt": [{"file": "a.png", "box": [70, 70, 120, 130]}]}')
    words = "--edits", tmp_path / "edits.json", "--method", "solid", "--jobs", 1
    done = veilwing("anonymize", tmp_path / "in", "-o", tmp_path / "out", *words)
    assert "Spared: track f0x" in done.stdout, done.stdout + done.stderr


def test_an_added_box_far_past_the_picture_covers_all_of_it(run, tmp_path):
    run({"add": [{"file": "a.png", "box": [0, 0, 10**11, 10**11], "to": 10**30}]})
    assert not cv2.imread(str(tmp_path / "out/a.png")).any()


@pytest.mark.parametrize(
    "entry",
    [
        *(f'{{"box": [0, 0, 10, {number}]}}' for number in (10**30, 10**400, "9" * 5000, "1e300", "NaN", "Infinity")),
        f'{{"box": [0, 0, 10, 10], "from": -{10**400}}}',
        "[" * 100_000,
    ],
    ids=range(8),
)
def test_numbers_and_nesting_past_all_use_are_bad_input(tmp_path, entry):
    (tmp_path / "edits.json").write_text(f'{{"add": [{entry}]}}')
    with pytest.raises(InputError, match=r"^[^\n]*edits\.json[^\n]*$"):
        anonymize(tmp_path / "a.png", tmp_path / "b.png", AnonymizeOptions(edits=tmp_path / "edits.json"))
