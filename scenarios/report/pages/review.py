"""The review of anonymized footage: review.html and its sidecar, tracks.json."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from veilwing.anonymizer.detection.detector import CONFIRMED_SCORE
from veilwing.anonymizer.footage.review import MOST_PICTURES, PERHAPS_NO_FACE, FlaggedFrame, Review, ReviewItem, Track
from veilwing.scenarios.report.folder import report_folder
from veilwing.scenarios.report.html import write_html

_FORMAT = 1


class Mark(NamedTuple):
    """A correction that the user can tick."""

    list_name: str  # "add" or "exempt"
    entry: str  # in JSON
    label: str
    effect: str  # what it covers or uncovers, in plain words


@contextmanager
def open_review(out: Path, name: str, detector: str, method: str) -> Iterator[Review]:
    """Yields an empty `Review` to fill, and writes it to `out` if the block raises no exception."""
    review, rig = Review(), {"detector": detector, "method": method}
    with report_folder(out, "tracks", "tracks.json") as folder:
        yield review
        tracks = [_fields(track) | {"boxes": track.boxes.tolist()} for track in review.tracks]
        sidecar = {"format": _FORMAT, "rig": rig, "moments": list(map(_fields, review.moments)), "tracks": tracks}
        (folder / "tracks.json").write_text(json.dumps(sidecar) + "\n")
        tracks_by_name: dict[tuple[str, str | None, str | None], Track] = {
            (track.file, track.topic, track.name): track for track in review.tracks
        }
        write_html(
            folder / "review.html",
            "review.html.jinja",
            result={"rig": rig},
            name=name,
            review=review,
            moments=[(each, _correction(each, tracks_by_name)) for each in review.moments[:MOST_PICTURES]],
            tracks=[(each, _sparing(each)) for each in review.pictured_tracks()],
            frames=[(each, _entry(each, **{"from": each.start_s, "to": each.end_s})) for each in review.frames],
        )


def _fields(spot: ReviewItem) -> dict[str, object]:
    return {name: value for name, value in vars(spot).items() if name != "picture"}


def _correction(moment: FlaggedFrame, tracks: dict[tuple[str, str | None, str | None], Track]) -> Mark:
    """The mark that would correct a flagged moment."""
    if moment.reason == PERHAPS_NO_FACE:  # by its track, since its box may hold someone's face too
        return _sparing(tracks[moment.file, moment.topic, moment.track])._replace(label="No face: remove this cover")
    start_s, end_s = max(0, round(moment.seconds - 0.5, 3)), round(moment.seconds + 0.5, 3)
    effect = f"Covers this box in {_stream(moment)}, from {start_s:.2f} to {end_s:.2f} s. It uncovers nothing."
    return Mark(
        "add", _entry(moment, box=moment.box, **{"from": start_s, "to": end_s}), "A face shows: cover it", effect
    )


def _sparing(track: Track) -> Mark:
    what = "whatever this cover hides, even a face,"
    if track.score >= CONFIRMED_SCORE:
        what = "this person's real face"
    frames = len(set(track.boxes[:, 0].tolist()))
    when = f", from {track.start_s:.2f} to {track.end_s:.2f} s ({frames} frames)" if frames > 1 else ""
    return Mark("exempt", _entry(track, track=track.name), "Spare it", f"Uncovers {what} in {_stream(track)}{when}.")


def _stream(spot: ReviewItem) -> str:
    return " ".join(filter(None, (spot.file, spot.topic)))


def _entry(spot: ReviewItem, **what: object) -> str:
    """An entry of the edits file."""
    return json.dumps({"file": spot.file} | ({"topic": spot.topic} if spot.topic else {}) | what, ensure_ascii=False)
