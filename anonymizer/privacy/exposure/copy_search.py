"""Searching an anonymizer's output for the raw faces or bodies of this frame and of recent ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Collection, Sequence

import cv2
import numpy as np

from veilwing.anonymizer.detection.boxes import box_corners
from veilwing.anonymizer.pipeline import BuiltinAnonymizer
from veilwing.anonymizer.privacy.exposure.edited_image import EditedImage
from veilwing.anonymizer.privacy.exposure.matching import Candidate, candidates
from veilwing.anonymizer.privacy.exposure.registration import Registration
from veilwing.anonymizer.privacy.exposure.template import Template

_ALL_FOR_US, _SOME_FOR_US = 3_000_000, 10_000_000  # after the first, one patch a person and second is kept
_SECOND_US = 1_000_000
_MIN_SUBJECT_SUPPORT, _MIN_SURROUNDINGS_SUPPORT = 0.1, 1.5
_STRONG_SUPPORT, _MIN_ROUGH_LIKENESS, _MIN_LIKENESS = 2.0, 0.8, 0.88
_TRIES_A_PLACE = 2  # for each person
_WEAK_TRIES, _KEYPOINTS_A_WEAK_TRY = 6, 50  # in one image; an honest anonymizer's faces give many weak candidates
_MIN_SURROUNDINGS_LIKENESS, _IN_PLACE_LIKENESS = 0.5, 0.9
_MOVED_MARGIN = 0.1  # by which another place must be more like the surroundings than their own place is


@dataclass(eq=False)
class RawPatch:
    """One person's face, or their whole body, in one raw image."""

    person: int
    eye: int
    time_us: int
    subject: Template
    surroundings: Template  # the whole crop around it
    points: np.ndarray  # (n, 2) in the raw image, which move with it, such as a face's landmarks
    found_us: int | None = None  # when its raw detail last appeared in the output
    is_sought: bool = False  # whether its frame was one of those that are searched


@dataclass(frozen=True, eq=False)
class Match:
    """Where a raw patch is in an output image."""

    source: RawPatch
    transform: np.ndarray  # (3, 3): from the pixels of the source's raw image to the output's

    def moved(self, box: Sequence[float]) -> list[float]:
        """The bounding box in the output of a box in the source's raw image."""
        corners = cv2.perspectiveTransform(box_corners(np.array(box, float))[None], self.transform)[0]
        return [*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()]


@dataclass(frozen=True, eq=False)
class Findings:
    """The raw patches and moved surroundings found in one output image."""

    copies: list[Match]  # patches with their raw detail; a person's most certain comes first
    moved: list[Match]  # surroundings that were moved, whatever became of their subjects

    def place_of(self, person: int) -> Match | None:
        """Where an attacker would look for this person's patch, if not at its own place."""
        return next((match for match in (*self.copies, *self.moved) if match.source.person == person), None)


class CopySearch:
    """The recent raw patches of one stream of frames. Memory is bounded by the frame rate and the number of people."""

    def __init__(self, period_us: int = 0) -> None:
        """With `period_us`, only one frame of each period is searched, until that finds a copy.

        It is searched for its own patches, and for those of the frame before it and of the earlier searched frames.
        """
        self._period_us, self._matched_us = period_us, -period_us
        self.patches: list[RawPatch] = []
        self._time_us = 0
        self._last_copies: dict[tuple[int, int], tuple[Match, int]] = {}  # by person and eye, with the delay

    @staticmethod
    def of(anonymizer: object) -> CopySearch:
        """The search for an anonymizer's output. A built-in method moves no pixels unless it has a fault."""
        return CopySearch(_SECOND_US if isinstance(anonymizer, BuiltinAnonymizer) else 0)

    def advance(self, time_us: int, new_patches: Sequence[RawPatch]) -> None:
        """Adds a frame's patches and forgets old ones. A patch that keeps appearing, as in a frozen output, is kept."""
        kept, seconds_kept = [], set()
        for patch in self.patches:
            age_us = time_us - max(patch.time_us, patch.found_us or 0)
            second = (patch.person, patch.time_us // _SECOND_US)
            if self._period_us and not patch.is_sought and patch.time_us != self._time_us:
                continue
            if age_us <= _ALL_FOR_US or (age_us <= _SOME_FOR_US and second not in seconds_kept):
                kept.append(patch)
                seconds_kept.add(second)
        self.patches, self._time_us = [*kept, *new_patches], time_us
        if time_us - self._matched_us >= self._period_us:
            self._matched_us = time_us
            for patch in new_patches:
                patch.is_sought = True

    def find(self, output: EditedImage, eye: int, in_place: Collection[RawPatch]) -> Findings:
        """Searches the edited pixels of one eye's output.

        `in_place` are this image's patches that are already known to be exposed where they were.
        """
        current = [patch for patch in self.patches if (patch.time_us, patch.eye) == (self._time_us, eye)]
        pending = [patch for patch in current if patch not in in_place]
        is_searched = self._matched_us == self._time_us or not self._period_us
        copies = [match for patch in pending if is_searched and (match := self._guess(patch, output))]
        for patch in (*in_place, *(match.source for match in copies)):
            patch.found_us = self._time_us
        if not is_searched:
            return Findings([], [])
        if copies:
            self._period_us = 0
        # Keypoints cost the most, and can tell nothing new of someone whose every patch is exposed and located.
        wanted = {patch.person for patch in self.patches if patch.found_us is None}
        wanted |= {patch.person for patch in _without_copy(pending, copies)}
        if matched := self._search([patch for patch in self.patches if patch.person in wanted], output):
            copies, self._period_us = matched + copies, 0
        # A patch that is small or partly covered has few keypoints, but its surroundings show where to look.
        moved = [match for patch in _without_copy(pending, copies) if (match := self._find_moved(patch, output))]
        copies += [match for each in moved if (match := _copy_at(each.source, each.transform, output))]
        copies = [self._from_this_eye(match, eye, output) for match in copies]
        for match in reversed(copies):
            match.source.found_us = self._time_us
            self._last_copies[match.source.person, eye] = (match, self._time_us - match.source.time_us)
        return Findings(copies, moved)

    def _guess(self, patch: RawPatch, output: EditedImage) -> Match | None:
        """Tries what gave this person's last copy, and then the patch's own place."""
        if last := self._last_copies.pop((patch.person, patch.eye), None):
            match, delay_us = last
            own = [each for each in self.patches if (each.person, each.eye) == (patch.person, match.source.eye)]
            if source := min(own, key=lambda each: abs(self._time_us - each.time_us - delay_us), default=None):
                # A moved frame keeps its transform, and a thumbnail keeps its place.
                for transform in (match.transform, _to_same_place(source, match)):
                    if copy := _copy_at(source, transform, output):
                        return copy
        may_have_moved = Registration(patch.surroundings, output, patch.surroundings.to_image).is_mostly_edited
        return _copy_at(patch, np.eye(3), output, is_likely=may_have_moved)

    def _from_this_eye(self, copy: Match, eye: int, output: EditedImage) -> Match:
        """Attributes a copy to this eye's raw patch if that matches too, so that a leak in both eyes counts twice."""
        source = copy.source
        for twin in self.patches if source.eye != eye else ():
            if (twin.person, twin.time_us, twin.eye) == (source.person, source.time_us, eye):
                return _copy_at(twin, _to_same_place(twin, copy), output) or copy
        return copy

    def _find_moved(self, patch: RawPatch, output: EditedImage) -> Match | None:
        """Where the surroundings of a patch have been moved to. None if they are in place, or nowhere."""
        in_place = Registration(patch.surroundings, output, patch.surroundings.to_image)
        if not in_place.is_mostly_edited or in_place.likeness > _IN_PLACE_LIKENESS:
            return None
        own = [each for each in self.patches if each.person == patch.person]
        best = next(candidates([each.surroundings for each in own], output.features, _MIN_SURROUNDINGS_SUPPORT), None)
        if best is None:
            return None
        found = Registration(own[best.index].surroundings, output, best.to_image).refined()
        is_better = found.likeness > max(in_place.likeness + _MOVED_MARGIN, _MIN_SURROUNDINGS_LIKENESS)
        return _match(own[best.index], found) if is_better else None

    def _search(self, patches: Sequence[RawPatch], output: EditedImage) -> list[Match]:
        """At most one match for each place, or one leaked patch would count against its neighbours in time."""
        if not patches:
            return []
        copies: list[Match] = []
        taken: list[Candidate] = []
        tried: dict[int, list[Candidate]] = {patch.person: [] for patch in patches}
        weak_tries_left = _WEAK_TRIES + len(output.features) // _KEYPOINTS_A_WEAK_TRY
        for candidate in candidates([patch.subject for patch in patches], output.features, _MIN_SUBJECT_SUPPORT):
            source = patches[candidate.index]
            earlier = tried[source.person]
            if any(map(candidate.overlaps, taken)) or sum(map(candidate.overlaps, earlier)) >= _TRIES_A_PLACE:
                continue
            is_strong = candidate.support >= _STRONG_SUPPORT
            if not is_strong:
                if not weak_tries_left:
                    break
                weak_tries_left -= 1
            earlier.append(candidate)
            if copy := _copy_at(source, candidate.to_image @ np.linalg.inv(source.subject.to_image), output, is_strong):
                copies.append(copy)
                taken.append(candidate)
        return copies


def _copy_at(source: RawPatch, transform: np.ndarray, output: EditedImage, is_likely: bool = True) -> Match | None:
    """The copy of `source` near where `transform` puts it, if there is one.

    Alignment is slow, so unless a copy is likely, the place must resemble the patch before it is aligned.
    """
    start = Registration(source.subject, output, transform @ source.subject.to_image)
    if not is_likely and (start.rough_likeness < _MIN_ROUGH_LIKENESS or start.likeness < _MIN_LIKENESS):
        return None
    found = start.refined()
    return _match(source, found) if found.is_copy else None


def _to_same_place(patch: RawPatch, match: Match) -> np.ndarray:
    """The transform that puts `patch` where the match's own patch is in the output."""
    shift = np.eye(3)
    shift[:2, 2] = (match.source.points - patch.points).mean(axis=0)
    return match.transform @ shift


def _without_copy(patches: Sequence[RawPatch], copies: Sequence[Match]) -> list[RawPatch]:
    return [patch for patch in patches if all(match.source.person != patch.person for match in copies)]


def _match(source: RawPatch, found: Registration) -> Match:
    return Match(source, found.to_image @ np.linalg.inv(found.template.to_image))
