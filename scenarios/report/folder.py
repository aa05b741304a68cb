"""Manages a report's output folder. An earlier report in it stays intact until the new one is complete."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from veilwing.core.errors import InputError

STAMP = "made-from.txt"  # a sweep leaves it in each run's folder
FAILED = "failed-"  # the prefix for the logs of a run that did not finish

_STANDARD_FILES = {
    "sweep": ["report.html", "summary.html"],
    "scenario": [
        "report.html",
        "summary.html",
        "frames.csv",
        "junit.xml",
        "flight.mp4",
        "trajectory-*.tum",
        "slam-raw.*",
    ],
    "sequence": ["report.html", "trajectory-*.tum"],
    "tracks": ["review.html"],
}
# What an earlier report of each kind may hold and the next one may not.
_OPTIONAL_FILES = {
    "scenario": [
        *(f"{name}/{'[0-9]' * 6}.png" for name in ("raw", "anonymized")),
        STAMP,
        "px4.log",
        "recording.mcap",
        "recording.zip",
        "px4.ulg",
        "slam-anonymized.*",
    ],
    "hunt": ["case-[0-9].py"],
    "sequence": ["trajectory-raw-*.tum", "trajectory-anonymized-*.tum"],
}


@contextmanager
def report_folder(out: Path, mark: str, index: str = "report.json") -> Iterator[Path]:
    """Yields a scratch folder, whose files are moved into `out` if the block raises no exception.

    Only a report of the same kind is replaced: one whose `index` has the key `mark`. If the run fails, other
    than on bad input, its logs are kept as `failed-*`.
    """
    stale = [path for pattern in _OPTIONAL_FILES.get(mark, ()) for path in out.glob(pattern)]
    conflicts = stale + [
        path for pattern in (index, *_STANDARD_FILES.get(mark, ["report.html"])) for path in out.glob(pattern)
    ]
    if conflicts and not _is_report(out / index, mark):
        raise InputError(f"{conflicts[0]} is not from a Veilwing run of this kind. Choose another folder.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".running-", dir=out)
    except OSError as error:
        raise InputError(f"The report cannot be written to {out}: {error.strerror}.") from error
    with scratch as name:
        try:
            yield Path(name)
        except InputError:
            raise
        except Exception:
            for kept_as, log in logs_under(Path(name)).items():
                log.replace(out / kept_as)
            raise
        for path in stale:
            path.unlink()
        files = [path for path in Path(name).rglob("*") if path.is_file()]
        for path in sorted(files, key=lambda path: path.name != index):  # the index first: it identifies the report
            target = out / path.relative_to(name)
            target.parent.mkdir(exist_ok=True)
            path.replace(target)


def logs_under(folder: Path) -> dict[str, Path]:
    """Returns the log files under `folder`, keyed by the names that they are kept under if the run fails."""
    logs = (*folder.rglob("*.log"), *folder.rglob("*.ulg"))
    return {FAILED + log.name.removeprefix(FAILED): log for log in logs}


def _is_report(report: Path, mark: str) -> bool:
    try:
        return {"format", "rig", mark} <= set(json.loads(report.read_bytes()))
    except (OSError, ValueError, TypeError):
        return False
