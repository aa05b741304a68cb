"""Estimating the people in a frame from the keyframes around it, where the person network does not run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from veilwing.anonymizer.body.person import PeopleFound
from veilwing.anonymizer.tracking import distance

_SAME_HEAD = 1.5  # the most that a head moves from one keyframe to the next, in its own heights


def interpolated(before: PeopleFound, after: PeopleFound, share: float) -> PeopleFound:
    """The heads at `share` of the way from one keyframe to the next, and the union of the masks. It has no bodies.

    A head that is in only one of the two stays where it is there.
    """
    if before.mask.shape != after.mask.shape:
        return after
    heads, later = [], list(after.heads)
    for head in before.heads:
        apart = [distance(head.box, each.box) for each in later]
        if min(apart, default=np.inf) < _SAME_HEAD:
            match = later.pop(int(np.argmin(apart)))
            facing = max(head.facing, match.facing, key=lambda each: each[1])
            head = replace(head, box=head.box + share * (match.box - head.box), facing=facing)
        heads.append(head)
    return PeopleFound([], heads + later, np.maximum(before.mask, after.mask), after.mask_zoom)
