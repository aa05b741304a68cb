"""The user's corrections: regions to cover as well, and tracks or regions to leave alone."""

from __future__ import annotations

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from veilwing.anonymizer.footage.planning.plan import BOX, EXPECTED, EYE, FRAME, SCORE, TRACK, Plan
from veilwing.core.errors import InputError, unknown_name

_KEYS = ("file", "topic", "track", "box", "from", "to")
_SLACK_S = 0.0006  # times are shown to the millisecond
_CORNERS = 0.03  # a cover is rounded, and must reach the corners of the user's box
_MOST_PX, _MOST_S = 1e12, 1e300
_SAME_BOX_PX = 1.0  # the review rounds its boxes
_SAME_PLACE = 0.1  # of a box's size


@dataclass(frozen=True)
class Edit:
    """One correction, applied from `start_s` to `end_s`. `box` is left, top, right, bottom in the file's pixels."""

    add: bool  # or exempt
    file: str | None
    topic: str | None
    track: str | None
    box: tuple[float, ...] | None
    start_s: float
    end_s: float
    eye: int | None = None  # set if `box` and `track` are in one eye's own pixels
    frame: int | None = None  # set if it names one frame's file in a data set


@dataclass(frozen=True)
class SparedTrack:
    """A track whose cover an exemption removed, in `frames` frames from `start_s` to `end_s`."""

    file: str
    topic: str | None
    name: str
    score: float  # the detector's highest on the whole track
    frames: int
    start_s: float
    end_s: float


def read_edits(path: Path) -> list[Edit]:
    """Parses a JSON file of "add" and "exempt" lists. Raises InputError if it is malformed."""
    try:
        stored = json.loads(path.read_bytes(), object_pairs_hook=_each_key_once)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as JSON: {getattr(error, 'strerror', error)}.") from error
    try:
        if not isinstance(stored, dict) or not all(isinstance(entries, list) for entries in stored.values()):
            raise InputError('It must look like {"add": [...], "exempt": [...]}.')
        return [_edit(kind, entry) for kind, entries in stored.items() for entry in entries]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Rejects duplicate JSON keys, of which the last would silently replace the first."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {json.dumps(key)} stands twice in one pair of braces")
    return dict(pairs)


def _edit(kind: str, entry: Any) -> Edit:
    if kind not in ("add", "exempt"):
        raise unknown_name("list", kind, ("add", "exempt"))
    if not isinstance(entry, dict) or ("box" in entry) == ("track" in entry) or (kind == "add" and "track" in entry):
        raise InputError(
            f"{json.dumps(entry)} needs a box" + (" or a track." if kind == "exempt" else " and no track.")
        )
    for key, value in entry.items():
        if key not in _KEYS:
            raise unknown_name("key", key, _KEYS)
        if key in ("file", "topic", "track") and not isinstance(value, str):
            raise InputError(f"The {key} {json.dumps(value)} must be text in quotes.")
    box, times = entry.get("box", [0, 0, 1, 1]), [entry.get("from", 0), entry.get("to", 1e12)]
    if not _numbers(box, 4, _MOST_PX) or min(box[2] - box[0], box[3] - box[1]) < 1:
        raise InputError(f"The box {json.dumps(box)} must be [left, top, right, bottom] in pixels.")
    if not _numbers(times, 2, _MOST_S) or times[0] > times[1]:
        raise InputError(f"In {json.dumps(entry)}, from and to must be seconds, and in that order.")
    place = tuple(box) if "box" in entry else None
    start_s, end_s = map(float, times)
    return Edit(kind == "add", entry.get("file"), entry.get("topic"), entry.get("track"), place, start_s, end_s)


def _numbers(values: Any, count: int, limit: float) -> bool:
    plain = isinstance(values, list) and all(type(value) in (int, float) for value in values)
    return plain and len(values) == count and all(abs(value) <= limit for value in values)


def apply_edits(plan: Plan, edits: Sequence[Edit], name: str) -> Plan:
    """Returns the plan with the edits applied.

    An edit without effect raises InputError, since the user relies on it.
    """
    # An edit may name a dismissed face, which has no cover to remove, and that is no error.
    kept, added = np.arange(len(plan.covers) + len(plan.dismissed)) < len(plan.covers), []
    plan = replace(plan, covers=np.vstack([plan.covers, plan.dismissed]))
    rows, tracks = plan.covers, plan.tracks() if edits else {}
    for edit in edits:
        frames = np.arange(len(plan.times_us))
        during = (plan.seconds(frames) >= edit.start_s - _SLACK_S) & (plan.seconds(frames) <= edit.end_s + _SLACK_S)
        if edit.frame is not None:
            during = frames == edit.frame
        if not during.any():
            raise InputError(f"{name} has no frame from {edit.start_s:g} s to {edit.end_s:g} s.")
        if edit.box is None:
            track = tracks.get(str(edit.track)) if edit.eye is None else _track_at_named_place(plan, edit)
            if track is None:
                raise InputError(f"{name} has no track {edit.track}. Names come from a review with the same detector.")
            spared = rows[:, TRACK] == track[0, TRACK]
        else:
            low, high = np.reshape(edit.box, (2, 2)) + ((edit.eye or 0) * plan.size[0], 0)
            if (high <= 0).any() or (low >= (plan.eyes * plan.size[0], plan.size[1])).any():
                raise InputError(f"The box {list(edit.box)} lies outside {name}.")
            if edit.add:
                # Far past the picture, a cover's outline would overflow the rasterizer's fixed-point numbers.
                size = np.array([plan.eyes * plan.size[0], plan.size[1]])
                low, high = np.maximum(low, -size), np.minimum(high, 2 * size)
                added += [_added(frames[during], eye, low, high, plan.size[0]) for eye in range(plan.eyes)]
                continue
            spared = _spared_by_box(plan, low, high)
        spared &= during[rows[:, FRAME].astype(int)]
        if edit.eye is not None:
            spared &= rows[:, EYE] == edit.eye
        if not spared.any():
            raise InputError(f"Exempting {edit.track or list(edit.box or ())} would spare no face in {name}.")
        kept &= ~spared
    rows = np.vstack([rows[kept], *added]).astype(np.float32)
    return replace(plan, covers=rows[np.argsort(rows[:, FRAME], kind="stable")])


def spared_tracks(before: Plan, after: Plan, file: str, topic: str | None) -> list[SparedTrack]:
    """Every track of `before` that has lost a cover in `after`."""
    left = {rows[0, TRACK]: rows for rows in after.tracks().values()}
    spared = []
    for name, rows in before.tracks().items():
        kept = left.get(rows[0, TRACK], rows[:0])
        if len(kept) < len(rows):
            kept_rows = set(map(bytes, kept))
            frames = np.unique([row[FRAME] for row in rows if bytes(row) not in kept_rows])
            start_s, end_s = before.seconds(frames[[0, -1]]).round(3).tolist()
            score = round(float(rows[:, SCORE].max()), 2)
            spared.append(SparedTrack(file, topic, name, score, len(frames), start_s, end_s))
    return spared


def _track_at_named_place(plan: Plan, edit: Edit) -> np.ndarray | None:
    """The row whose centre lies where a track's name says, in the edit's eye and frame."""
    if not (match := re.fullmatch(r"f(\d{1,9})x(\d{1,9})y(\d{1,9})", str(edit.track))):
        return None
    frame, x, y = map(int, match.groups())
    rows = plan.covers[(plan.covers[:, FRAME] == frame + (edit.frame or 0)) & (plan.covers[:, EYE] == edit.eye)]
    corners = rows[:, BOX].reshape(-1, 2, 2)
    offsets = np.abs((corners.mean(axis=1) - (x, y)) / (corners[:, 1] - corners[:, 0])).max(axis=1)
    return rows[[offsets.argmin()]] if offsets.min(initial=np.inf) <= _SAME_PLACE else None


def _spared_by_box(plan: Plan, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Which covers have their centres in a box.

    A box that is a cover's own was copied from a review. It means that track, and not whoever else lies in it.
    """
    boxes, tracks = plan.in_picture(plan.covers), plan.covers[:, TRACK]
    centres = boxes.reshape(-1, 2, 2).mean(axis=1)
    inside = ((low <= centres) & (centres <= high)).all(axis=1)
    is_own = (np.abs(boxes - np.concatenate([low, high])) <= _SAME_BOX_PX).all(axis=1)
    return inside & np.isin(tracks, tracks[is_own]) if is_own.any() else inside


def _added(frames: np.ndarray, eye: int, low: np.ndarray, high: np.ndarray, width: int) -> np.ndarray:
    if high[0] <= eye * width or low[0] >= (eye + 1) * width:
        return np.zeros((0, 8))
    rows = np.tile([0, 0, -1, EXPECTED, 0, 0, 0, 0], (len(frames), 1))
    margin, shift = _CORNERS * (high - low), (eye * width, 0)
    rows[:, FRAME], rows[:, EYE] = frames, eye
    rows[:, BOX] = np.concatenate([low - margin - shift, high + margin - shift])
    return rows
