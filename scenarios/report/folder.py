"""A report's folder. An earlier report in it stays whole until the new one is complete."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from veilwing_core.errors import InputError

_FRAMES = [f"{name}/{'[0-9]' * 6}.png" for name in ("raw", "anonymized")]


@contextmanager
def report_folder(out: Path, mark: str, index: str = "report.json") -> Iterator[Path]:
    """Yields a scratch folder, whose files move into `out` if the block ends well.

    Only a report of the same kind is replaced: one whose `index` has the key `mark`.
    """
    old_frames = [path for pattern in _FRAMES for path in out.glob(pattern) if mark == "scenario"]
    report = out / index
    if (old_frames or report.exists()) and not _is_ours(report, mark):
        raise InputError(f"{[*old_frames, report][0]} is not from a Veilwing run of this kind. Choose another folder.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".running-", dir=out)
    except OSError as error:
        raise InputError(f"The report cannot be written to {out}: {error.strerror}.") from error
    with scratch as name:
        yield Path(name)
        for path in old_frames:
            path.unlink()
        for path in [path for path in Path(name).rglob("*") if path.is_file()]:
            target = out / path.relative_to(name)
            target.parent.mkdir(exist_ok=True)
            path.replace(target)


def _is_ours(report: Path, mark: str) -> bool:
    try:
        return {"format", "rig", mark} <= set(json.loads(report.read_bytes()))
    except (OSError, ValueError, TypeError):
        return False
