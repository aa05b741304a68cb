"""Bakes sim/assets/cast.npz from the shipped generator: `python -m tools.bake_cast`.

Draws many faces, puts each on its body, and keeps those that dlib's recogniser finds least alike.
Selection uses only the separation of the raw faces; the anonymizer plays no part in it.
"""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from rich.progress import track

from veilwing.anonymizer.face.emotion_label import EmotionLabel
from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.face.synthesis import Synthesizer, new_face
from veilwing.anonymizer.imaging.blending import blend
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS
from veilwing.anonymizer.privacy.recognisers import DlibRecogniser, FacePicture
from veilwing.scenarios.portraits import portrait_of
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.portrait import BAKED_CAST, Portrait, save_portraits
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.sensors.studio import studio_pictures

_CANDIDATES, _CAST = 640, 96
_LIGHTNESS_STEPS = range(10, 20)  # CIELAB L from 40 to 76; the cast has as many of each
_HUES = ((6, 7), (6, 9), (7, 8), (7, 10), (8, 10))  # quantized (red, yellow) chroma values that occur in skin


def draw_portrait(synthesizer: Synthesizer, number: int) -> Portrait:
    """Synthesizes candidate `number`: a neutral frontal face whose identity and skin tone follow from the number."""
    rng = np.random.default_rng([number, 1])
    lightness = _LIGHTNESS_STEPS[number % len(_LIGHTNESS_STEPS)]
    tone = Tone(lightness, *_HUES[rng.integers(len(_HUES))], 0)
    space, pose = synthesizer.space, HeadPose(np.eye(3), 120, np.array([128, 128, 0]))
    lips_closed = np.array([-0.5, rng.uniform(-0.7, 0.1), 0, 0, *space.moods[EmotionLabel.NEUTRAL, 4:]])
    face = new_face(space, pose, lips_closed, space.identity(number), tone)
    image = np.full((256, 256, 3), 235 * tone.colour, np.uint8)
    crop = face.crop()
    blend(image, synthesizer.finish(synthesizer.draw(crop.cut(image), face), crop.zoom), crop, face.region, face.region)
    return portrait_of(f"person-{number:03d}", image, face.landmarks)


def varied(portraits: list[Portrait]) -> list[Portrait]:
    """Assigns ages by skin texture (smoothest: children, most wrinkled: old), and glasses to one in six."""
    ranks = np.argsort(np.argsort([_wrinkle_score(portrait) for portrait in portraits])) / len(portraits)
    return [
        replace(portrait, age="child" if rank < 0.1 else "old" if rank > 0.82 else "adult", glasses=number % 6 == 5)
        for number, (portrait, rank) in enumerate(zip(portraits, ranks))
    ]


def _wrinkle_score(portrait: Portrait) -> float:
    shade = np.log(portrait.texture[..., :3].mean(axis=2) + 10)
    skin = cv2.erode((portrait.texture[..., 3] == Part.FACE).astype(np.uint8), np.ones((5, 5)))
    skin[: int(portrait.anchors[0, 1]) + 4] = 0
    return float(np.abs(shade - cv2.GaussianBlur(shade, (0, 0), 1.5))[skin > 0].mean())


def main() -> None:
    """Generates the candidates, selects the most distinct in each skin tone, and saves them as the packaged cast."""
    synthesizer, recogniser, body = Synthesizer(SHIPPED_WEIGHTS), DlibRecogniser(), Body.load()
    portraits = [draw_portrait(synthesizer, number) for number in range(_CANDIDATES)]
    pictures = studio_pictures(Figure(body, portrait) for portrait in portraits)
    embeddings = np.array([recogniser(FacePicture(*picture)) for picture in track(pictures, "Comparing")])
    nearest = np.linalg.norm(embeddings - embeddings.mean(axis=0), axis=1)
    chosen = []
    for pick in range(_CAST):  # farthest-point sampling, taking the skin tones in turn
        of_tone = np.arange(pick % len(_LIGHTNESS_STEPS), _CANDIDATES, len(_LIGHTNESS_STEPS))
        chosen.append(of_tone[np.argmax(nearest[of_tone])])
        nearest = np.minimum(nearest, np.linalg.norm(embeddings - embeddings[chosen[-1]], axis=1))
    save_portraits(BAKED_CAST, varied([portraits[index] for index in sorted(chosen)]))


if __name__ == "__main__":
    main()
