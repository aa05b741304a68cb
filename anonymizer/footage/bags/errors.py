"""The two ways in which a bag is refused."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from veilwing.core.errors import InputError


class Damaged(InputError):
    """A bag that cannot be read to its end."""


def undecodable(topic: str, why: str) -> InputError:
    """The error for a topic that cannot be anonymized, which says how to leave it out."""
    return InputError(f"{why.rstrip('.')}. To leave it out: --drop-topic {topic}")


@contextmanager
def as_damage(path: Path) -> Iterator[None]:
    """Turns any error of a reader, a database, a parser or a decompressor into `Damaged`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).rstrip(".") or "it ends too early"
        raise Damaged(
            f"{path} cannot be read as a bag: {cause}. --salvage writes the part that can be read."
        ) from error
