"""The attacker's gallery: a portrait and full-length pictures of everyone who could be in a scene."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from veilwing.anonymizer.privacy.bodies.picture import BodyPicture
from veilwing.anonymizer.privacy.recognisers import FacePicture
from veilwing.core.array_codec import decode_document, encode_document
from veilwing.core.files import cached, source_digest
from veilwing.core.threads import ordered_map
from veilwing.scenarios.rigs.body_parts import in_window
from veilwing.scenarios.rigs.person_annotation import annotate_people
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.portrait import Portrait, load_portraits
from veilwing.sim.people.wearables.attire import Attire
from veilwing.sim.sensors.studio import full_length_captures, studio_pictures

_PLAIN, _ANOTHER_DAY = Attire(), Attire(outfit=2)
# All that the pictures depend on, within the `veilwing` package.
_SOURCES = (
    "core/*.py",
    "sim/**/*.py",
    "sim/assets/*.npz",
    "scenarios/gallery.py",
    "scenarios/rigs/*.py",
    "anonymizer/privacy/bodies/*.py",
)


@dataclass(frozen=True)
class Gallery:
    """Unmodified pictures, by person. `bodies` has some views of each, and is empty if a rig cannot take them."""

    faces: list[FacePicture] = field(default_factory=list)
    bodies: list[list[BodyPicture]] = field(default_factory=list)
    other_clothes: list[BodyPicture] = field(default_factory=list)  # from the front, on another day
    strides_m: list[float] = field(default_factory=list)  # at a brisk walk

    @property
    def has_own_portraits(self) -> bool:
        """Whether it has any of the user's, which may be of real people."""
        return len(self.faces) != len(load_portraits())


def photograph(own: Sequence[Portrait], attires: Sequence[Attire]) -> Gallery:
    """Photographs the user's `own` portraits and then the packaged cast.

    Each person wears their entry of `attires` in the full-length pictures, and nothing on the head in the portrait.
    """
    users, packaged, portraits = _in_plain_clothes(own), _packaged_cast(), [*own, *load_portraits()]
    bodies, other_clothes = users.bodies + packaged.bodies, users.other_clothes + packaged.other_clothes
    dressed = [person for person, attire in enumerate(attires) if attire != _PLAIN]
    for person, views in zip(dressed, _bodies(_figures([(portraits[each], attires[each]) for each in dressed]))):
        if attires[person].outfit != _PLAIN.outfit:
            other_clothes[person] = bodies[person][0]
        bodies[person] = views
    return Gallery(users.faces + packaged.faces, bodies, other_clothes, users.strides_m + packaged.strides_m)


def _packaged_cast() -> Gallery:
    """Building its figures takes seconds, so it is cached. The user's own portraits never are: they may be real."""
    path = cached(f"gallery-{_recipe()}.msgpack", lambda: encode_document(_in_plain_clothes(load_portraits())))
    return decode_document(path.read_bytes(), Gallery)


def _recipe() -> str:
    return hashlib.sha256(f"{np.__version__} {cv2.__version__} {source_digest(*_SOURCES)}".encode()).hexdigest()[:12]


def _in_plain_clothes(portraits: Sequence[Portrait]) -> Gallery:
    if not portraits:
        return Gallery()
    figures = _figures([(portrait, _PLAIN) for portrait in portraits])
    return Gallery(
        [FacePicture(*picture) for picture in studio_pictures(figures)],
        _bodies(figures),
        [front for front, _ in _bodies(_figures([(portrait, _ANOTHER_DAY) for portrait in portraits]))],
        [float(figure.stride_m) for figure in figures],
    )


def _figures(people: Sequence[tuple[Portrait, Attire]]) -> list[Figure]:
    body = Body.load()
    return list(ordered_map(lambda person: Figure(body, *person), people))


def _bodies(figures: Sequence[Figure]) -> list[list[BodyPicture]]:
    return [
        [in_window(view.image, annotate_people(view, [posed], [0])[0], np.s_[0:, 0:]) for view, posed in views]
        for views in (full_length_captures(figures) if figures else [])
    ]
