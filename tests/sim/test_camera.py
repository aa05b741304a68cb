"""The camera model, against OpenCV's calibration and against many ideal renders spread over the exposure."""

from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from veilwing import ExposedFaces, InputError, Land, Scenario, Takeoff, walker, worlds
from veilwing.core.camera import CAMERAS
from veilwing.core.frames import RawFrame
from veilwing.core.pose import Pose, euler_rotation
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.sensors.camera import StereoRig
from veilwing.sim.sensors.image_sensor import Sensor
from veilwing.sim.sensors.optical_flow import Motion
from veilwing.sim.sensors.zed import typical_calibration, zed_sensor
from veilwing.sim.world.builder import Builder
from veilwing.sim.world.world import Lighting, World

VGA = CAMERAS["zed-vga"]
HOVER = Pose.at((3, 0, -1.4))
LENSES = {"LEFT": (349.9, 350.2, 323.7, 195.3, -0.172, 0.026), "RIGHT": (351.0, 350.8, 345.1, 184.2, -0.175, 0.028)}
TURN = (-0.0066, 0.0147, 0.0058)
CORNERS, SQUARE_M = (9, 6), 0.1


def scene(**settings):
    return Scenario(worlds.lab(), [], [Takeoff(1), Land()], [ExposedFaces(at_most=0)], "zed-vga", **settings)


def wall(picture, width, height, **lighting):
    """A world with one picture, centred a metre north of the origin."""
    builder = Builder()
    builder.panel(np.array([1, -width / 2, -height / 2]), np.array([0, width, 0]), np.array([0, 0, height]), picture)
    return World("wall", builder.mesh, Lighting(1.0, **lighting), ((-9, -9), (0, 9)), 9)


def rig_in(world, sensor, camera=VGA, calibration=None):
    return closing(StereoRig(camera, world, np.random.default_rng(0), sensor, calibration))


def test_opencvs_calibration_of_a_rendered_checkerboard_recovers_the_file(tmp_path):
    keys = "fx", "fy", "cx", "cy", "k1", "k2"
    (tmp_path / "SN1.conf").write_text(
        "".join(
            f"[{side}_CAM_VGA]\n" + "".join(f"{key}={value}\n" for key, value in zip(keys, lens))
            for side, lens in LENSES.items()
        )
        + "[STEREO]\nBaseline=120.4\nRX_VGA={}\nCV_VGA={}\nRZ_VGA={}\n".format(*TURN)
    )
    scenario, rng, found = scene(calibration=tmp_path / "SN1.conf"), np.random.default_rng(1), []
    squares = np.pad(20 + 210 * (np.indices((7, 10)).sum(axis=0) % 2), 1, constant_values=230)
    board = wall(np.kron(squares, np.ones((32, 32)))[..., None].repeat(3, axis=2), 12 * SQUARE_M, 9 * SQUARE_M)
    with rig_in(board, scenario.sensor, replace(scenario.stereo, mount=(0, 0, 0)), scenario.frame_calibration) as rig:
        for _ in range(30):
            facing = euler_rotation(*rng.uniform(-0.45, 0.45, 3))
            aside = euler_rotation(0, rng.uniform(-0.15, 0.15), rng.uniform(-0.35, 0.35))
            eyes = rig.capture(Pose((1, 0, 0) - rng.uniform(1.1, 1.4) * facing[:, 0], facing @ aside), [])
            greys = [cv2.cvtColor(eye.image, cv2.COLOR_BGR2GRAY) for eye in eyes]
            seen = [cv2.findChessboardCorners(grey, CORNERS, flags=0) for grey in greys]
            if all(is_found for is_found, _ in seen):
                stop = cv2.TERM_CRITERIA_COUNT, 20, 0
                found.append([cv2.cornerSubPix(grey, at, (7, 7), (-1, -1), stop) for grey, (_, at) in zip(greys, seen)])
    assert len(found) >= 15
    grid = [SQUARE_M * np.float32([(x, y, 0) for y in range(CORNERS[1]) for x in range(CORNERS[0])])] * len(found)
    lenses, flags = [], cv2.CALIB_FIX_K3 | cv2.CALIB_ZERO_TANGENT_DIST
    for views in zip(*found):
        lenses += cv2.calibrateCamera(grid, views, (672, 376), None, None, flags=flags)[1:3]
    error_px, *lenses, rotation, translation = cv2.stereoCalibrate(
        grid, *zip(*found), *lenses, (672, 376), flags=flags | cv2.CALIB_USE_INTRINSIC_GUESS
    )[:7]
    assert error_px < 0.35  # the renderer does not antialias
    for matrix, distortion, true in zip(lenses[::2], lenses[1::2], LENSES.values()):
        assert matrix[(0, 1, 0, 1), (0, 1, 2, 2)] == pytest.approx(true[:4], abs=1)
        assert distortion.ravel()[:2] == pytest.approx(true[4:], abs=0.003)
    assert cv2.Rodrigues(rotation)[0].ravel() == pytest.approx(TURN, abs=0.001)
    assert translation.ravel() == pytest.approx([-0.1204, 0, 0], abs=0.002)


@pytest.mark.parametrize("name", CAMERAS)
def test_a_typical_zed_rectifies_to_its_preset(name):
    assert typical_calibration(CAMERAS[name]).rectified == CAMERAS[name]


def test_frames_come_unrectified_and_rectify_to_the_pinholes_image():
    calibration, sensor = typical_calibration(VGA), Sensor(noise=0)
    with rig_in(worlds.lab(), sensor) as rig:
        ideal = np.array([cv2.GaussianBlur(eye.image, (3, 3), 0.6) for eye in rig.capture(HOVER, [])], float)
    with rig_in(worlds.lab(), sensor, calibration=calibration) as rig:
        frame = RawFrame(0, tuple(eye.image for eye in rig.capture(HOVER, [])))
    rectified = Rectifier(calibration)(frame).images
    assert np.abs(frame.images - ideal).mean() > 15 and np.abs(rectified - ideal).mean() < 2
    for ours, true in zip(rectified, ideal):
        shift = cv2.phaseCorrelate(ours[:360, :640, 1].astype(float), true[:360, :640, 1].copy())[0]
        assert shift == pytest.approx((0, 0), abs=0.1)


MOTIONS = {
    "turning": (Motion(rates=np.array([0.4, 0.3, 1.2])), 0),
    "flying": (Motion(velocity=np.array([1.5, 3.0, 0.5])), 0),
    "running": (Motion(), 2.5),
}


@pytest.fixture
def at_time(figures):
    """The vehicle's pose and a person who crosses its view, at a time from the middle of the frame."""

    def at(seconds, motion, speed):
        body = Pose(HOVER.position + seconds * motion.velocity, cv2.Rodrigues(seconds * motion.rates)[0])
        return body, [figures[0].posed(Stance(np.array([4.5, 0.3 + speed * seconds]), np.pi))]

    return at


def with_runner(motion, posed, speed):
    return replace(motion, people=[np.hstack([posed.joints, np.tile([0, speed, 0], (len(posed.joints), 1))])])


@pytest.mark.parametrize(("motion", "speed"), MOTIONS.values(), ids=MOTIONS)
def test_motion_blur_is_the_mean_of_the_views_during_the_exposure(at_time, motion, speed):
    with rig_in(worlds.lab(), Sensor(noise=0)) as rig:
        views = [rig.capture(*at_time(seconds, motion, speed))[0] for seconds in np.linspace(-0.01, 0.01, 15)]
    body, people = at_time(0, motion, speed)
    with rig_in(worlds.lab(), Sensor(noise=0, exposure_s=0.02)) as rig:
        blurred = rig.capture(body, people, with_runner(motion, people[0], speed))[0].image
    true, area = np.mean([view.image for view in views], axis=0), views[7].labels().person > 0 if speed else ...
    assert np.abs(blurred - true)[area].mean() < 0.5 * np.abs(views[7].image - true)[area].mean()


@pytest.mark.parametrize(("motion", "speed"), MOTIONS.values(), ids=MOTIONS)
def test_each_row_and_its_labels_show_the_scene_at_that_rows_time(at_time, motion, speed):
    bands = np.array_split(np.arange(VGA.height), 15)
    with rig_in(worlds.lab(), Sensor(noise=0)) as rig:
        views = [rig.capture(*at_time(0.06 * (rows.mean() / VGA.height - 0.5), motion, speed))[0] for rows in bands]
    image = np.vstack([view.image[rows] for view, rows in zip(views, bands)])
    part, middle = np.vstack([view.labels().part[rows] for view, rows in zip(views, bands)]), views[7].labels().part
    body, people = at_time(0, motion, speed)
    with rig_in(worlds.lab(), Sensor(noise=0, readout_s=0.06)) as rig:
        rolled = rig.capture(body, people, with_runner(motion, people[0], speed))[0]
    area = part > 0 if speed else ...
    assert cv2.absdiff(rolled.image, image)[area].mean() < 0.45 * cv2.absdiff(views[7].image, image)[area].mean()
    assert (rolled.labels().part != part).sum() < 0.35 * (middle != part).sum()
    face, whole = rolled.labels(Part.FACE), rolled.labels()
    assert np.array_equal(np.argwhere(face.part >= Part.FACE) + face.corner[::-1], np.argwhere(whole.part >= Part.FACE))
    nose = VGA.project(rolled.pose.inverse().apply(people[0].five_points[2:3]))
    true, unskewed = (np.argwhere(each == Part.NOSE).mean(axis=0)[::-1] for each in (part, middle))
    assert (rolled.skewed(nose) - nose)[0] == pytest.approx(true - unskewed, abs=1)


def test_the_twin_blurs_a_runner_and_not_the_room():
    def photograph(exposure_ms):
        runner = walker([(2, -0.9), (2, 2.5)], speed=2.5, keeps_off=0, who="person-001")
        scenario = scene(noise=0, exposure_ms=exposure_ms, camera_pitch=-20, sensors="ideal")
        with closing(TwinRig(replace(scenario, cast=[runner]), 0)) as rig:
            rig.start_people()
            while rig.time_us < 600_000:
                rig.step()
            return rig.capture()[0].images[0], rig.person_annotations()[0][0].box

    (sharp, (x0, y0, x1, y1)), (blurred, _) = photograph(0.01), photograph(20)
    change = cv2.absdiff(sharp, blurred).mean(axis=2)
    assert change[y0:y1, x0:x1].mean() > 2 and change[:, x1 + 30 :].mean() < 0.1


def test_exposure_lags_and_dim_light_costs_gain_and_noise():
    halves = np.repeat([[[200] * 3] * 32 + [[25] * 3] * 32], 64, axis=0)
    with rig_in(wall(halves, 12, 3), zed_sensor(376, 10)) as rig:
        bright = rig.capture(Pose.at((0, -3, 0)), [])[0].image[168:208, 316:356]
        assert (rig.exposure.exposure_s, rig.exposure.gain) == (pytest.approx(0.0059, rel=0.05), 1)
        dark = [rig.capture(Pose.at((0, 3, 0)), [], time_us=100_000 * n)[0].image[168:208, 316:356] for n in range(25)]
        assert (rig.exposure.exposure_s, rig.exposure.gain) == pytest.approx((0.01997, 2.36), rel=0.05)
    greys = [image.mean() for image in dark]
    assert bright.mean() == pytest.approx(118, abs=3) and greys[-1] == pytest.approx(118, abs=3)
    assert greys[0] < 20 and greys[3] == pytest.approx(118 / 8 ** np.exp(-1), abs=4)  # one time constant
    assert (bright.std(), dark[-1].std()) == pytest.approx((2, 2 * 2.36**0.5), rel=0.1)


def test_only_a_realistic_camera_darkens_its_corners():
    for sensors, corner in (("realistic", 0.75), ("ideal", 1)):
        with rig_in(wall(np.full((8, 8, 3), 118), 4, 3), scene(sensors=sensors).sensor) as rig:
            image = rig.capture(Pose.at(), [])[0].image
        assert image[:4, :4].mean() / image[180:196, 328:344].mean() == pytest.approx(corner, abs=0.02)


def test_a_missing_calibration_is_named_when_the_scenario_is_made():
    with pytest.raises(InputError, match=r"SN9\.conf cannot be read"):
        scene(calibration="SN9.conf")
