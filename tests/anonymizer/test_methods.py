"""What both papers' methods keep and change."""

import cv2
import numpy as np
import pytest
from rich.progress import Progress

from veilwing.anonymizer.face.emotion import EMOTIONS, EmotionNet
from veilwing.anonymizer.face.emotion_label import EmotionLabel, decision_margin
from veilwing.anonymizer.face.face_space import FaceSpace
from veilwing.anonymizer.face.head import Segmenter
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity, TemporalFilter
from veilwing.anonymizer.imaging.raster import CLASSES
from veilwing.anonymizer.methods.factory import MethodOptions, load_method
from veilwing.anonymizer.methods.proxy.building import from_folder
from veilwing.anonymizer.methods.proxy.clustering import locality_preserving_projection
from veilwing.anonymizer.models import mini_xception
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS
from veilwing.anonymizer.pipeline import Anonymizer
from veilwing.anonymizer.privacy.flicker import flicker, handheld_clip
from veilwing.anonymizer.privacy.recognisers import FacePicture, OnnxRecogniser
from veilwing.anonymizer.tracking import Face
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame
from veilwing.sim.sensors.studio import studio_pictures


@pytest.fixture(scope="module")
def judge(data):
    return EmotionNet(mini_xception.convert_to_onnx(data / "models" / mini_xception.FILE_NAME))


@pytest.fixture(scope="module")
def london(data, detector):
    """For each person, the neutral and the smiling picture with their faces."""
    people = sorted((data / "people/london").iterdir())
    albums = [
        [cv2.imread(str(p / f"{mood}_front.jpg"))[::2, ::2].copy() for mood in ("neutral", "smiling")] for p in people
    ]
    return [[(image, detector(image)[0]) for image in album] for album in albums]


def test_the_authors_network_and_ours_tell_smiles_from_neutral_faces(london, judge):
    happy = EMOTIONS.index("happy")
    for network in (judge, EmotionNet(SHIPPED_WEIGHTS / "emotion.onnx")):
        scores = np.array([[network(image, face.points).scores for image, face in album] for album in london])
        smiles = scores[..., happy] - scores.mean(axis=2)
        assert (smiles[:, 1] > smiles[:, 0]).mean() > 0.9


@pytest.mark.long
def test_real_smiles_stay_and_none_is_added(london, judge, method):
    kept = {"happy": [], "neutral": []}
    for seed, (image, face) in enumerate(picture for album in london for picture in album):
        before = EMOTIONS[judge(image, face.points).scores.argmax()]
        result = method.conceal(image, [Face(face.box, True, SurrogateIdentity(seed))])
        kept.get(before, []).append(judge(result, face.points).smiling == (before == "happy"))
    assert min(np.mean(each) for each in kept.values()) > 0.85


def test_a_track_keeps_its_identity_while_its_expression_changes(data, london, method, detector):
    recogniser, tracks = OnnxRecogniser(data / "models/mobilefacenet.onnx"), []
    for seed, album in enumerate(london[:12]):
        surrogate = SurrogateIdentity(seed)
        frames = [method.conceal(i, [Face(f.box, True, surrogate, 0, n * 10**6)]) for n, (i, f) in enumerate(album)]
        tracks.append([recogniser(FacePicture(frame, detector(frame)[0].points)) for frame in frames])
    neutral, smiling = np.swapaxes(tracks, 0, 1)
    assert (np.linalg.norm(neutral[:, None] - smiling, axis=2).argmin(axis=1) == range(12)).sum() >= 11


def test_a_new_face_flickers_little_more_than_the_raw_one(gallery, detector, method):
    rng = np.random.default_rng(0)
    rows = [flicker(Anonymizer(detector, method, 0), handheld_clip(face.image, rng)) for face in gallery[:4]]
    raw, anonymized = np.vstack(rows).mean(axis=0)
    assert anonymized < 2 * raw


def test_a_kept_face_follows_its_head_and_a_turn_of_it_at_once(figures, detector, semantic):
    ahead, turned = (studio_pictures(figures[:1], yaw)[0][0] for yaw in (0, 0.4))
    surrogate, last = SurrogateIdentity(0), 0 * ahead
    for number, image in enumerate([ahead, np.roll(ahead, 9, axis=1), turned]):
        box, before = detector(image)[0].box, surrogate.filters_by_eye[0].cached_face
        kept, fresh = (
            semantic.conceal(image, [Face(box, True, each, 0, number * 33_000)])
            for each in (surrogate, SurrogateIdentity(0))
        )
        assert (surrogate.filters_by_eye[0].cached_face is before) == (number == 1)
        assert cv2.norm(kept, fresh) < 0.35 * cv2.norm(last, fresh)
        last = kept


def test_a_small_face_is_the_same_person_as_a_large_one(gallery, detector, semantic):
    def painted(zoom, seed):
        image = cv2.resize(gallery[0].image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        result = semantic.conceal(
            image, [Face(zoom * detector(gallery[0].image)[0].box, True, SurrogateIdentity(seed))]
        )
        return cv2.resize(result, (64, 64), interpolation=cv2.INTER_AREA).ravel().astype(float)

    small, large = (np.array([painted(zoom, seed) for seed in range(10)]) for zoom in (5 / 12, 1))
    assert np.linalg.norm(small[:, None] - large, axis=2).argmin(axis=1).tolist() == list(range(10))


def test_a_dark_face_before_a_bright_wall_gets_no_halo(gallery, detector, semantic):
    for face in sorted(gallery, key=lambda face: face.image[80:110, 80:110].mean())[:4]:
        image = cv2.resize(cv2.convertScaleAbs(face.image, alpha=1.35), None, fx=2, fy=2)
        result = Anonymizer(detector, semantic, 0)(RawFrame(0, (image,))).frame.images[0]
        assert (result[:320] > image[0, 0] + 25).any(axis=2).sum() < 30  # a glint in an eye


def test_an_outline_is_steadied_against_jitter_and_never_lags_behind_movement():
    rng, outline = np.random.default_rng(0), TemporalFilter()
    face = 100 * FaceSpace.load(SHIPPED_WEIGHTS / "face_space.npz").neutral
    steadied = [outline.smooth_landmarks(face + rng.normal(0, 0.4, face.shape), frame * 33_000) for frame in range(100)]
    assert np.diff(steadied, axis=0).std() < 0.5 * 0.4 * 2**0.5
    assert np.abs(outline.smooth_landmarks(face + 10, 100 * 33_000) - face - 10).mean() < 0.2


def test_a_mood_holds_near_an_edge():
    def scores(happy):
        return np.where(np.array(EMOTIONS) == "happy", happy, 0)

    assert [EmotionLabel.of(scores(happy)) for happy in (-6, 2, 6)] == [
        EmotionLabel.NEUTRAL,
        EmotionLabel.SMILE,
        EmotionLabel.BROAD_SMILE,
    ]
    assert [EmotionLabel.of(scores(3.1), last) for last in (EmotionLabel.SMILE, EmotionLabel.BROAD_SMILE)] == [
        EmotionLabel.SMILE,
        EmotionLabel.BROAD_SMILE,
    ]


def test_no_change_within_a_moods_clarity_gives_another_kind_of_mood():
    rng = np.random.default_rng(0)
    for scores in rng.normal(0, 2, (500, len(EMOTIONS))):
        changed = scores + decision_margin(scores) * rng.uniform(-0.5, 0.5, len(scores))
        assert EmotionLabel.of(changed).kind == EmotionLabel.of(scores).kind
    assert decision_margin(5 * (np.array(EMOTIONS) == "happy")) == 5


def test_the_segmenter_labels_nine_classes(london, semantic):
    poses = [(i, semantic.read(i, Face(f.box, True, SurrogateIdentity(0))).pose) for _, (i, f) in london[:8]]
    assert set(np.unique([Segmenter(SHIPPED_WEIGHTS).labels(*each) for each in poses])) == set(range(len(CLASSES)))


def test_own_geometry_keeps_the_persons_outlines_and_borrowed_geometry_does_not(london, semantic):
    def drift(method):
        drifts = []
        for seed, ((image, found), _) in enumerate(london[:8]):
            result = method.conceal(image, [Face(found.box, True, SurrogateIdentity(seed))])
            before, after = (
                semantic.read(each, Face(found.box, True, SurrogateIdentity(0))) for each in (image, result)
            )
            drifts.append(np.abs(before.landmarks - after.landmarks)[:, :2].mean())
        return np.mean(drifts)

    assert drift(load_method("semantic", MethodOptions(geometry="own"))) < 0.7 * drift(semantic)


def test_lpp_keeps_the_direction_that_separates_neighbourhoods_where_pca_would_not():
    rng = np.random.default_rng(0)
    points = np.column_stack([rng.normal(0, 1, (400, 3)), rng.choice([-0.7, 0.7], 400) + rng.normal(0, 0.02, 400)])
    [direction] = locality_preserving_projection(points - points.mean(axis=0), 1).T
    assert abs(direction[3]) > 0.98 * np.linalg.norm(direction)


@pytest.mark.long
def test_proxies_can_come_from_a_folder(data, detector, photo, tmp_path):
    for path in sorted((data / "synthetic_faces/stylegan").rglob("*.jpg"))[:210]:
        (tmp_path / path.name).symlink_to(path)
    made = from_folder(tmp_path, SHIPPED_WEIGHTS, detector, Progress(disable=True))
    assert (made.projection.shape, len(made.centres)) == ((128, 64), 50)
    assert (np.diff(made.elbow[::4, 1]) < 0).all()
    made.save(tmp_path / "proxies.npz")
    method = load_method("proxy", MethodOptions(proxies=tmp_path / "proxies.npz"))
    result = Anonymizer(detector, method, 0)(RawFrame(0, (photo,))).frame.images[0]
    assert detector(result)[0].score > 0.8
    assert (result != photo)[70:135, 66:126].any(axis=2).mean() > 0.95


def test_options_that_a_method_would_ignore_and_files_that_are_no_proxy_sets_are_refused(tmp_path):
    with pytest.raises(InputError, match="--region is only for the method semantic"):
        load_method("blur", MethodOptions(region="head"))
    (tmp_path / "synthesis.onnx").touch()
    for option in ({"region": "person"}, {"geometry": "own"}):
        with pytest.raises(InputError, match="Leave out --region and --geometry"):
            load_method("semantic", MethodOptions(tmp_path, **option))
    (tmp_path / "proxies.npz").write_text("faces")
    with pytest.raises(InputError, match="is not a proxy set"):
        load_method("proxy", MethodOptions(proxies=tmp_path / "proxies.npz"))
