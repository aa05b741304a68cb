"""Labelled renders of the twin's people, from every side and from above, for training the person network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from rich.progress import track

from veilwing.anonymizer.body.maps import JOINTS
from veilwing.anonymizer.training.people.labels import LabelledPicture, PeopleLabels, is_stored, store
from veilwing.core.camera import LOOKING_AHEAD, StereoCamera
from veilwing.core.pose import Pose, euler_rotation
from veilwing.scenarios import worlds
from veilwing.scenarios.rigs.person_annotation import KEYPOINTS, annotate_people
from veilwing.sim.people.body import EXPRESSIONS, Body
from veilwing.sim.people.figure import Figure, PosedFigure
from veilwing.sim.people.gestures import GESTURES
from veilwing.sim.people.portrait import Portrait, load_portraits
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.people.wearables.attire import Attire
from veilwing.sim.rendering.renderer import Renderer
from veilwing.sim.sensors.eye_capture import EyeCapture
from veilwing.sim.world.world import World

_CAMERA = StereoCamera(448, 320, 350.0)
_WORLDS = (worlds.lab, worlds.yard, worlds.plaza, worlds.street, worlds.corridor, worlds.lab, worlds.yard)
_VIEWS_PER_CAST, _VIEWS_PER_SCENE, _CAST = 120, 3, 7
_DISTANCES_M = (0.55, 24)
_LYING_SHARE, _ELSEWHERE_SHARE = 0.07, 0.12
_LIMB_JOINTS = [KEYPOINTS.index(name) for name in JOINTS[1:]]
_FEWEST_HEAD_PIXELS = 6


def labelled_renders(count: int, out: Path, seed: int) -> list[LabelledPicture]:
    """Renders `count` views into `out`, where they are kept and used again."""
    stems, body, portraits = [out / f"render-{seed}-{number}" for number in range(count)], Body.load(), load_portraits()
    built = {make: make() for make in set(_WORLDS)}
    for number, first in enumerate(track(range(0, count, _VIEWS_PER_CAST), "Rendering people")):
        batch = stems[first : first + _VIEWS_PER_CAST]
        if not all(map(is_stored, batch)):
            rng = np.random.default_rng([seed, number])
            cast = [_figure(body, portraits, rng) for _ in range(_CAST)]
            _render(batch, built[_WORLDS[number % len(_WORLDS)]], cast, rng)
    return [LabelledPicture.load(stem) for stem in stems]


def _render(stems: Sequence[Path], world: World, cast: Sequence[Figure], rng: np.random.Generator) -> None:
    renderer = Renderer(_CAMERA, world.lighting, world.scenery())
    try:
        for number, stem in enumerate(stems):
            if number % _VIEWS_PER_SCENE == 0:
                posed = _scene(world, cast, rng)
            eye = _viewpoint(world, posed[rng.integers(len(posed))], rng)
            view = renderer.view(eye, posed)
            capture = EyeCapture(_CAMERA, eye, view.colour, view.person, view.part)
            store(stem, view.colour, *_labels(capture, posed))
    finally:
        renderer.close()


def _figure(body: Body, portraits: Sequence[Portrait], rng: np.random.Generator) -> Figure:
    """A new name gives another build, hair and clothes, so nobody of the scenarios' cast is seen in training."""
    portrait = replace(portraits[int(rng.integers(len(portraits)))], name=f"extra-{rng.integers(2**31)}")
    wears = [name for name in ("mask", "sunglasses", "vest", "backpack") if rng.random() < 0.18]
    if rng.random() < 0.4:
        wears.append(str(rng.choice(["cap", "helmet", "hood"])))
    return Figure(body, portrait, Attire.of(wears))


def _scene(world: World, cast: Sequence[Figure], rng: np.random.Generator) -> list[PosedFigure]:
    """Some of the cast, near one another on the open floor."""
    places = world.random_positions(rng, 200)
    places = places[world.is_open(places)]
    around = (places[0] + rng.normal(0, rng.uniform(0.8, 4), (40, 2))).clip(*world.open_floor)
    around = np.vstack([places[:1], around[world.is_open(around)]])
    chosen = rng.permutation(len(cast))[: rng.integers(2, len(cast))]
    return [_posed(cast[who], place, rng) for who, place in zip(chosen, around)]


def _posed(figure: Figure, place: np.ndarray, rng: np.random.Generator) -> PosedFigure:
    stance = Stance(
        place,
        heading=rng.uniform(0, 2 * np.pi),
        stride_phase=rng.uniform(0, 2 * np.pi),
        stride=float(np.clip(rng.uniform(-0.5, 1.3), 0, 1)),
        head_yaw=float(np.clip(rng.normal(0, 0.5), -1.3, 1.3)),
        head_pitch=rng.uniform(-0.5, 0.5),
        expression=np.eye(len(EXPRESSIONS))[rng.integers(len(EXPRESSIONS))] * rng.random(),
    )
    stance.seated = bool(rng.random() < 0.08)
    stance.running = float(not stance.seated and rng.random() < 0.1)
    if rng.random() < 0.2:
        stance.gesture, stance.raised = str(rng.choice(list(GESTURES))), rng.uniform(0.4, 1)
    posed = figure.posed(stance)
    return _laid_down(posed, rng) if rng.random() < _LYING_SHARE else posed


def _laid_down(posed: PosedFigure, rng: np.random.Generator) -> PosedFigure:
    assert posed.feet is not None
    rotation = euler_rotation(0, np.pi / 2, rng.uniform(0, 2 * np.pi))
    fall = Pose(posed.feet - (0, 0, 0.18) - rotation @ (posed.feet - (0, 0, 0.9)), rotation)
    vertices = [np.hstack([fall.apply(each[:, :3]), each[:, 3:] @ rotation.T]) for each in posed.vertices]
    moved = fall.apply(posed.five_points), rotation @ posed.gaze, fall.apply(posed.joints)
    return PosedFigure(posed.meshes, vertices, posed.feet, *moved)


def _viewpoint(world: World, person: PosedFigure, rng: np.random.Generator) -> Pose:
    """A camera over the open floor that looks roughly at the person, or now and then at the scenery."""
    while True:
        distance = np.exp(rng.uniform(*np.log(_DISTANCES_M)))
        pitch = np.radians(rng.uniform(-15, 25) if rng.random() < 0.55 else rng.uniform(25, 85))
        rotation = euler_rotation(0, -pitch, yaw := rng.uniform(0, 2 * np.pi))
        target = person.joints[KEYPOINTS.index("neck" if distance < 2.5 else "pelvis")]
        position = target - distance * rotation[:, 0]
        (south, west), (north, east) = world.open_floor
        if south <= position[0] <= north and west <= position[1] <= east and 0.15 < -position[2] < world.ceiling_m:
            if rng.random() < _ELSEWHERE_SHARE:
                yaw += rng.uniform(0, 2 * np.pi)
            aim = np.array([0, -pitch, yaw]) + rng.normal(0, (0.06, 0.14, 0.2))
            return Pose(position, euler_rotation(*aim) @ LOOKING_AHEAD)


def _labels(capture: EyeCapture, posed: Sequence[PosedFigure]) -> tuple[np.ndarray, PeopleLabels]:
    annotations = annotate_people(capture, posed, range(len(posed)))
    people = PeopleLabels.unknown(np.reshape([each.box for each in annotations], (-1, 4)).astype(float))
    owners, people.has_mask[:] = np.zeros(capture.image.shape[:2], np.uint8), True
    for number, person in enumerate(annotations):
        owners[person.window][person.mask] = number + 1
        people.joints[number] = person.joints[[KEYPOINTS.index("head"), *_LIMB_JOINTS]] + 0.5
        if person.head.sum() >= _FEWEST_HEAD_PIXELS:
            x, y, width, height = cv2.boundingRect(person.head.view(np.uint8))
            people.heads[number] = np.tile(person.box[:2], 2) + np.array([x, y, x + width, y + height])
            people.joints[number, 0] = (people.heads[number, :2] + people.heads[number, 2:]) / 2
            figure = posed[person.person]
            to_camera = capture.pose.position - figure.five_points[2]
            people.facings[number] = figure.gaze @ np.column_stack(
                [capture.pose.rotation[:, 0], to_camera / np.linalg.norm(to_camera)]
            )
    return owners, people
