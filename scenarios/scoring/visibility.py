"""What the cameras saw of the people, to explain a privacy metric that had no face to measure."""

from __future__ import annotations

from collections import Counter
from enum import IntEnum

import numpy as np

from veilwing.core.camera import CAMERAS, StereoCamera
from veilwing.scenarios.rigs.rig import FaceAnnotation, GroundTruth, PersonInView
from veilwing.scenarios.scoring.estimates import Estimate, exact

SIGHTING_PX, PROBE_PX = 10, 40  # the least face widths that count for exposure, and for re-identification
MAX_YAW_DEG = 90
FACE_WIDTH_M = 0.14
REQUIRED_WIDTH_PX = {
    "exposed_face_rate": SIGHTING_PX,
    **dict.fromkeys(("recall_at_1", "recall_at_1_raw", "face_rate"), PROBE_PX),
}


class _View(IntEnum):
    """How well a person was seen, from worst to best."""

    FACE_OUTSIDE_IMAGE = 0
    TURNED_AWAY = 1
    FACE_HIDDEN = 2
    FACE_VISIBLE = 3


_DESCRIPTIONS = {
    _View.FACE_VISIBLE: "with a visible face",
    _View.FACE_HIDDEN: "with the face hidden",
    _View.TURNED_AWAY: "only turned away",
    _View.FACE_OUTSIDE_IMAGE: "with the face outside the image",
}


class VisibilityLog:
    """The best view of each person over a run, and the largest face."""

    def __init__(self) -> None:
        self._best_views: dict[int, _View] = {}
        self._largest: FaceAnnotation | None = None
        self._height_at_largest_m = 0.0
        self._nearest_m = np.inf  # horizontal
        self._frames = self._unscored_frames = self._cast_size = 0
        self._has_person_labels = False

    def add(self, truth: GroundTruth, scored: bool) -> None:
        """Records one frame. `scored` is false if the anonymizer dropped or skipped it."""
        self._frames += 1
        self._unscored_frames += not scored
        self._cast_size = len(truth.people)
        self._has_person_labels = truth.people_in_view is not None
        distances = np.linalg.norm(truth.people - truth.left_eye.position[:2], axis=1)
        self._nearest_m = float(distances.min(initial=self._nearest_m))
        for person in truth.people_in_view or ():
            self._add_view(person.person, _view_of(person))
        for sighting in (each for eye in truth.sightings for each in eye):
            if sighting.yaw_deg >= MAX_YAW_DEG:
                self._add_view(sighting.person, _View.TURNED_AWAY)
                continue
            self._add_view(sighting.person, _View.FACE_VISIBLE)
            if self._largest is None or sighting.width > self._largest.width:
                self._largest, self._height_at_largest_m = sighting, -truth.left_eye.position[2]

    def metrics(self) -> dict[str, Estimate]:
        """How many people came into view, and the least distance to anyone over the ground."""
        nearest = exact(self._nearest_m) if np.isfinite(self._nearest_m) else Estimate()
        return {"people_seen": exact(len(self._best_views)), "nearest_person_m": nearest}

    def explain(self, required_px: int, camera: StereoCamera) -> str:
        """Why no face of `required_px` or wider was scored, and what to change."""
        if not self._frames:
            return "the camera delivered no frame, so nobody was seen. Check the scenario's faults."
        if not self._cast_size:
            return f"the cast is empty, and a face of {required_px} px is needed. Add a walker(...) or *crowd(n)."
        if self._largest and self._largest.width >= required_px:
            return (
                f"{self._people_seen()}. The largest face was {self._largest.width} px wide, but every frame with "
                f"a face of {required_px} px was dropped or skipped ({self._unscored_frames} of {self._frames} "
                "frames were). Check the anonymizer and the scenario's faults."
            )
        return " ".join(
            [f"{self._people_seen()}.", self._size_seen(required_px, camera), *self._advice(required_px, camera)]
        )

    def _add_view(self, person: int, view: _View) -> None:
        self._best_views[person] = max(view, self._best_views.get(person, view))

    def _people_seen(self) -> str:
        of_cast = f"{len(self._best_views)} of {self._cast_size} {'person' if self._cast_size == 1 else 'people'}"
        # A rig that labels only faces cannot tell an empty image from one with people's backs in it.
        seen = f"{of_cast} came into view" if self._has_person_labels else f"the faces of {of_cast} came into view"
        counts = Counter(self._best_views.values())
        views = ", ".join(f"{counts[view]} {text}" for view, text in _DESCRIPTIONS.items() if counts[view])
        return f"{seen} ({views})" if views else seen

    def _size_seen(self, required_px: int, camera: StereoCamera) -> str:
        if self._largest is None:
            return f"A face of {required_px} px is needed."
        x0, y0, x1, y1 = self._largest.box
        cut = " and cut by the image's edge" if min(x0, y0, camera.width - x1, camera.height - y1) <= 0 else ""
        return (
            f"The largest face was {self._largest.width} px wide{cut}, from a height of "
            f"{self._height_at_largest_m:.1f} m, and {required_px} px is needed."
        )

    def _advice(self, required_px: int, camera: StereoCamera) -> list[str]:
        views, advice = set(self._best_views.values()), []
        if not views:
            advice.append("Point the camera at the people, with the flight's heading or their routes.")
        if _View.TURNED_AWAY in views or not (self._has_person_labels or self._largest):
            advice.append("Fly in front of them, or turn them with walker(facing=...).")
        if _View.FACE_HIDDEN in views:
            advice.append("Keep props and other people out of the line of sight.")
        ranges = [f"{camera.focal_px * FACE_WIDTH_M / required_px:.1f} m of an unobstructed face"]
        ranges += [
            f"{other.focal_px * FACE_WIDTH_M / required_px:.1f} m with camera='{name}'"
            for name, other in CAMERAS.items()
            if other.focal_px > camera.focal_px
        ]
        advice.append(
            f"Fly at head height (about 1.5 m) within a distance of {', or '.join(ranges)}; "
            f"the nearest person was {self._nearest_m:.1f} m away over the ground, and walkers stay keeps_off away."
        )
        if camera.pitch:
            advice.append(f"At that height, set camera_pitch to 0 instead of {np.degrees(camera.pitch):g}.")
        return advice


def _view_of(person: PersonInView) -> _View:
    """The view of a person whose face has no visible pixel."""
    if not person.face_in_image:
        return _View.FACE_OUTSIDE_IMAGE
    return _View.TURNED_AWAY if person.yaw_deg >= MAX_YAW_DEG else _View.FACE_HIDDEN
