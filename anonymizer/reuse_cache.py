"""What was drawn for each track in one eye's last frames, for as long as it may be used again."""

from __future__ import annotations

from typing import Generic, TypeVar

from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity

LONGEST_PERIOD_US = 85_000  # between frames; a slower camera has everything drawn afresh
_LONGEST_AGE_US = 400_000

_Entry = TypeVar("_Entry")


class ReuseCache(Generic[_Entry]):
    """One entry for each track, which expires with time."""

    def __init__(self) -> None:
        self._entries: dict[SurrogateIdentity, tuple[int, _Entry]] = {}  # each with the time of its frame
        self._time_us: int | None = None
        self._is_fast = False  # whether frames come often enough for any reuse

    def advance(self, time_us: int) -> None:
        """Starts a frame, and forgets what is too old for it."""
        self._is_fast = self._time_us is not None and 0 < time_us - self._time_us <= LONGEST_PERIOD_US
        self._entries = {
            key: each for key, each in self._entries.items() if self._is_fast and time_us - each[0] <= _LONGEST_AGE_US
        }
        self._time_us = time_us
