"""Which of the person network's doubtful heads are covered."""

import numpy as np
import pytest
from scipy.special import logit

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.body.decoding import Maps, decode
from veilwing.anonymizer.body.person import Body, PeopleFound
from veilwing.anonymizer.body.safety_net import SafetyNet
from veilwing.anonymizer.detection.boxes import box_corners


def output(zoom, head_score, person_score=0.01, head_row=4):
    """A 256 px image that is all person, with a head of 32 px and, below it, a person whose pose has its head there."""
    values = np.zeros((maps.CHANNELS, round(32 * zoom), round(32 * zoom)), np.float32)
    values[[maps.PERSON_SCORE, maps.HEAD_SCORE]], values[maps.MASK] = -6, 6
    head, person = values[:, round(head_row * zoom), round(16 * zoom)], values[:, round(14 * zoom), round(16 * zoom)]
    head[maps.HEAD_SCORE], head[maps.HEAD_BOX] = logit(head_score), (0, 0, *np.log([4 * zoom] * 2))
    person[maps.PERSON_SCORE], person[maps.PERSON_BOX] = logit(person_score), (0, 0, *np.log([8 * zoom, 24 * zoom]))
    person[maps.JOINT_OFFSETS][1] = (4 - 14) / 24
    return Maps(values, zoom)


@pytest.mark.parametrize(
    ("person_score", "head_row", "is_taken"), [(0.8, 4, True), (0.55, 4, False), (0.8, 20, False), (0.01, 4, False)]
)
def test_a_faint_head_counts_only_where_a_sure_person_has_theirs(person_score, head_row, is_taken):
    found = decode([output(1, 0.4, person_score, head_row)], (256, 256))
    assert (len(found.heads), len(found.faint_heads)) == (is_taken, not is_taken)


@pytest.mark.parametrize(("head_row", "is_taken"), [(0, True), (8, False)])
def test_a_head_that_the_coarser_pass_misses_counts_only_at_the_top_edge(head_row, is_taken):
    passes = [output(1, 0.6, head_row=head_row), output(0.5, 0.05, head_row=head_row)]
    assert len(decode(passes, (256, 256)).heads) == is_taken


@pytest.mark.parametrize(("score", "covers"), [(0.7, 1), (0.45, 0)])
def test_a_narrow_body_without_a_head_has_its_top_covered_unless_it_is_doubtful(score, covers):
    box = np.array([100.0, 60, 130, 220])
    found = PeopleFound([Body(box, score, box_corners(box))], [], np.full((60, 60), 255, np.uint8), 0.25)
    [heads] = SafetyNet(np.random.default_rng(0), 0.12).update(0, [found], [[]])
    assert len(heads) == covers
