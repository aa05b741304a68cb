from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from veilwing.anonymizer.privacy.attacks import nearest_neighbour_attack
from veilwing.anonymizer.privacy.recognisers import DlibRecogniser, FacePicture
from veilwing.core.camera import CAMERAS
from veilwing.core.errors import InputError
from veilwing.core.pose import Pose
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.flight.pilot import Pilot
from veilwing.hil.flight.plan import FlightPlan
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.portraits import portraits_in
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.people.walking import Person, walker
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.sensors.camera import StereoRig
from veilwing.sim.sensors.studio import studio_pictures
from veilwing.sim.world.lab import lab


@pytest.fixture(scope="module")
def stereo():
    with closing(StereoRig(CAMERAS["zed-720"], lab(), np.random.default_rng(0))) as rig:
        yield lambda people=(): rig.capture(Pose(np.array([0, 0, -1.4]), np.eye(3)), people)


def test_depth_is_the_distance_to_the_wall_and_agrees_with_stereo_matching(stereo):
    eye, right = stereo()[0].pose, stereo()[1]
    with closing(StereoRig(CAMERAS["zed-720"], lab(), np.random.default_rng(0))) as rig:
        left = rig.view(eye, [], with_depth=True)
    assert left.depth[215, 640] == pytest.approx(6.8 - eye.position[0], abs=0.01)
    greys = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (left.colour, right.image)]
    disparity = cv2.StereoBM.create(64, 15).compute(*greys) / 16
    assert np.median(np.abs(disparity - 700 * 0.12 / left.depth)[disparity > 0]) < 0.25


def test_labels_lie_where_a_detector_sees_the_face(stereo, figures, detector):
    view = stereo([figures[0].posed(Stance(np.array([1.5, 0.5]), np.pi))])[0]
    face = detector(view.image)[0]
    assert face.box[0] > 640  # east is to the right
    for part, points in ((Part.EYES, face.points[:2]), (Part.LIPS, face.points[3:])):
        labelled = np.argwhere((view.rendered_part == part) & (view.rendered_person == 1)).mean(axis=0)[::-1]
        assert labelled == pytest.approx(points.mean(axis=0), abs=4)
    assert {Part.CLOTHES, Part.HAIR, Part.SKIN, Part.FACE, Part.NOSE, Part.BROWS} < set(np.unique(view.rendered_part))


def test_the_lighter_mesh_of_a_far_person_has_the_same_outline_and_the_same_face(stereo, figures):
    light = figures[0].posed(Stance(np.array([4.5, 0.5]), 2.5, 1, 1))
    whole = replace(light, meshes=[replace(mesh, far_triangles=None) for mesh in light.meshes])
    ours, true = (stereo([person])[0] for person in (light, whole))
    assert 0 < (ours.rendered_person != true.rendered_person).sum() < 0.08 * true.rendered_person.sum()
    assert np.array_equal(*(view.rendered_part >= Part.FACE.value for view in (ours, true)))


def test_a_smile_changes_the_face_and_nothing_else(stereo, figures):
    stance = Stance(np.array([1.0, 0]), np.pi)
    plain, smiling = (
        stereo([figures[0].posed(replace(stance, expression=np.array([smile, 0, 0])))])[0] for smile in (0, 1)
    )
    widths = [np.ptp(np.nonzero(view.rendered_part == Part.LIPS)[1]) for view in (plain, smiling)]
    assert widths[1] - widths[0] >= 3  # pixels, which is about 4 mm
    assert np.array_equal(plain.rendered_part == Part.CLOTHES, smiling.rendered_part == Part.CLOTHES)


def test_a_recogniser_tells_the_cast_apart_when_they_are_small_and_turned(figures, gallery):
    recogniser = DlibRecogniser()
    turned = [
        FacePicture(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), points / 2)
        for image, points in studio_pictures(figures[::3], 0.35)
    ]
    named = nearest_neighbour_attack(*(np.array([recogniser(face) for face in faces]) for faces in (turned, gallery)))
    assert len(gallery) >= 60
    assert np.mean(named == np.arange(len(figures))[::3]) >= 0.9


def test_a_walker_steps_around_the_drone_and_watches_it(figures):
    person = Person(walker([(4, 0), (-2, 0)]), figures[0], lab(), np.random.default_rng(0))
    path, head_yaws = [], []
    for _ in range(700):
        person.step(0.02, np.array([1, 0.01, -1.5]), [])
        path.append(person.stance.position)
        head_yaws.append(abs(person.stance.head_yaw))
    assert np.linalg.norm(np.subtract(path, (1, 0)), axis=1).min() > 0.8
    assert np.min(path, axis=0)[0] < -1
    assert max(head_yaws) > 1


def test_the_same_seed_gives_the_same_flight_and_frames():
    scenario = load_scenario("lab-walk").with_settings(["camera=zed-vga"])

    def flown(seed):
        with closing(TwinRig(scenario, seed)) as rig:
            pilot = Pilot(MavlinkClient(rig.link), FlightPlan(scenario.flight))
            while rig.time_us < 12_000_000:
                rig.step()
                pilot.tick(rig.time_us)
                if rig.time_us == 9_000_000:
                    rig.start_people()
                if pilot.flying and rig.time_us % 1_000_000 == 0:
                    frame, truth = rig.capture()
        return np.array(frame.images).tobytes(), truth.body.position.tobytes()

    first, again, other = map(flown, (1, 1, 2))
    assert first == again
    assert first[0] != other[0]
    assert first[1] != other[1]


def test_people_made_from_real_portraits_are_recognised_as_those_people(data, tmp_path, detector):
    for person in sorted((data / "people/london").iterdir())[:8]:
        (tmp_path / f"{person.name}.JPG").symlink_to(person / "neutral_front.jpg")
    photos = [cv2.imread(str(path)) for path in sorted(tmp_path.iterdir())]
    rendered = studio_pictures(Figure(Body.load(), portrait) for portrait in portraits_in(tmp_path, detector))
    recogniser = DlibRecogniser()
    known = np.array([recogniser(FacePicture(photo, detector(photo)[0].points)) for photo in photos])
    assert nearest_neighbour_attack(
        np.array([recogniser(FacePicture(*each)) for each in rendered]), known
    ).tolist() == list(range(8))


def test_a_portrait_without_a_face_is_named(tmp_path, detector):
    cv2.imwrite(str(tmp_path / "wall.png"), np.full((200, 200, 3), 128, np.uint8))
    with pytest.raises(InputError, match=r"wall\.png shows no face"):
        portraits_in(tmp_path, detector)
