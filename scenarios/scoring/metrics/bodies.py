"""`exposed_person_rate` and `exposed_head_rate`, and the probes and walks for the attacks on whole people."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilwing.anonymizer.body.person import Person, in_crop
from veilwing.anonymizer.imaging.cover import window
from veilwing.anonymizer.privacy.bodies.attack import BodyProbe, ProbeScene
from veilwing.anonymizer.privacy.exposure.copy_search import CopySearch, RawPatch
from veilwing.anonymizer.privacy.exposure.edited_image import EditedImage
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed
from veilwing.anonymizer.privacy.exposure.template import Template
from veilwing.scenarios.evidence.events import Leak, Sighting
from veilwing.scenarios.rigs.body_parts import in_window
from veilwing.scenarios.rigs.person_annotation import PersonAnnotation
from veilwing.scenarios.scoring.estimates import Estimate, grouped_rate
from veilwing.scenarios.scoring.metric import ScoredFrame
from veilwing.scenarios.scoring.reservoir import Reservoir
from veilwing.scenarios.scoring.walks import WalkSampler

LEAST_PIXELS = 100  # of a person or a head that counts for exposure
PROBE_PX = 48  # the longer side of the smallest box that is attacked
_LEAST_JOINT_SHARE = 0.5  # of a probe
_PROBES_A_PERSON, _PROBE_SIDE_PX = 16, 250
_MARGIN, _SCENE_MARGIN = 0.15, 0.35  # around a person, in their own size


@dataclass(eq=False)
class _Score:
    """The score of one person in one image. Its flags are None if it is too small, or if its frame was dropped."""

    sighting: Sighting
    exposed: bool | None = None
    head_exposed: bool | None = None
    copied: bool = False  # the raw person was found at another place in the output, or in a later frame
    probe: BodyProbe | None = None  # only while it is in the sample


class BodyMetric:
    """The share of people, and of heads, that kept raw detail. It also samples the sightings as probes."""

    def __init__(self, rng: np.random.Generator, search: CopySearch | None = None) -> None:
        self.has_labels = False  # whether the rig labels whole people
        self.leaks: list[Leak] = []  # those that the latest frame has shown
        self._scores: list[_Score] = []
        self._sample = Reservoir[_Score](_PROBES_A_PERSON, rng)
        self.walking = WalkSampler(rng.spawn(1)[0])
        self._search, self._searched = search or CopySearch(), dict[RawPatch, _Score]()

    @property
    def probes(self) -> list[BodyProbe]:
        """The sampled sightings. Where a raw copy has gone out, the attacker has the raw picture."""
        sampled = [(each.probe, each.copied) for each in self._sample if each.probe]
        return [replace(probe, anonymized=probe.raw, scene=None) if copied else probe for probe, copied in sampled]

    @property
    def probe_sightings(self) -> list[Sighting]:
        """Where each of the `probes` was seen."""
        return [each.sighting for each in self._sample if each.probe]

    def update(self, frame: ScoredFrame) -> None:
        """Scores the people where they are, and searches the frame for recent ones that were concealed there."""
        bodies, raw, anonymized = frame.sample.bodies, frame.sample.raw, frame.output.anonymized
        self.has_labels, self.leaks = bodies is not None, []
        if bodies is None or frame.output.skipped:
            return
        patches = {}
        for eye, people in enumerate(bodies):
            for seen in (each for each in people if np.count_nonzero(each.mask) >= LEAST_PIXELS):
                self._scores.append(score := _Score(Sighting(seen.person, raw.time_us, eye, seen.box)))
                if anonymized:
                    output, replaced = anonymized.frame.images[eye], anonymized.replaced[eye]
                    self._score_in_place(score, seen, raw.images[eye], output, replaced)
                    if eye == 0 and _is_attacked(seen):
                        self.walking.add(seen, raw.time_us, raw.images[eye], output)
                if score.exposed:
                    self.leaks.append(Leak(score.sighting))
                else:
                    patches[_patch(seen, raw.images[eye], eye, raw.time_us)] = score
        self._search.advance(raw.time_us, list(patches))
        known = self._searched | patches
        self._searched = {patch: known[patch] for patch in self._search.patches}
        for eye, images in enumerate(zip(raw.images, anonymized.frame.images if anonymized else ())):
            for match in self._search.find(EditedImage(*images), eye, in_place=()).copies:
                copied = self._searched[match.source]
                if not copied.exposed:
                    person, _, _, box = copied.sighting
                    self.leaks.append(Leak(Sighting(person, raw.time_us, eye, match.moved(box)), is_copy=True))
                copied.copied = copied.exposed = True
                copied.head_exposed = None if copied.head_exposed is None else True

    def result(self) -> dict[str, Estimate]:
        """The shares over all sightings, with intervals over people."""
        people = [each for each in self._scores if each.exposed is not None]
        heads = [each for each in self._scores if each.head_exposed is not None]
        return {
            "exposed_person_rate": grouped_rate(
                [bool(each.exposed) for each in people], [each.sighting.person for each in people]
            ),
            "exposed_head_rate": grouped_rate(
                [bool(each.head_exposed) for each in heads], [each.sighting.person for each in heads]
            ),
        }

    def _score_in_place(
        self,
        score: _Score,
        seen: PersonAnnotation,
        raw: np.ndarray,
        output: np.ndarray,
        replaced: Sequence[Person],
    ) -> None:
        crops = raw[seen.window], output[seen.window]
        score.exposed = is_exposed(*crops, seen.mask)
        if np.count_nonzero(seen.head) >= LEAST_PIXELS:
            score.head_exposed = is_exposed(*crops, seen.head)
        if not _is_attacked(seen):
            return
        if left_out := self._sample.offer(seen.person, score):
            left_out.probe = None
        if left_out is not score:
            area = _around(seen, raw, _MARGIN)[0]
            before = in_window(raw, seen, area)
            after = replace(before, image=output[area])
            pictures = before.shrunk(_PROBE_SIDE_PX), after.shrunk(_PROBE_SIDE_PX)
            score.probe = BodyProbe(seen.person, *pictures, _scene(seen, raw, replaced))


def _is_attacked(seen: PersonAnnotation) -> bool:
    return bool(max(seen.mask.shape) >= PROBE_PX and seen.joints_in_view.mean() >= _LEAST_JOINT_SHARE)


def _around(seen: PersonAnnotation, image: np.ndarray, margin: float) -> tuple[tuple[slice, slice], np.ndarray]:
    return window(np.reshape(seen.box, (2, 2)), image.shape, margin * max(seen.mask.shape))


def _scene(seen: PersonAnnotation, image: np.ndarray, replaced: Sequence[Person]) -> ProbeScene | None:
    (area, corner), (probe_area, probe_corner) = (_around(seen, image, each) for each in (_SCENE_MARGIN, _MARGIN))
    (x, y), (height, width) = probe_corner - corner, image[probe_area].shape[:2]
    people = in_crop(replaced, corner, image[area].shape[1::-1])
    return ProbeScene(image[area].copy(), np.s_[y : y + height, x : x + width], people) if people else None


def _patch(seen: PersonAnnotation, image: np.ndarray, eye: int, time_us: int) -> RawPatch:
    area, corner = _around(seen, image, _MARGIN)
    templates = Template.of_subject(image, seen.box, seen.mask), Template.of_surroundings(image[area], tuple(corner))
    return RawPatch(seen.person, eye, time_us, *templates, np.reshape(seen.box, (2, 2)))
