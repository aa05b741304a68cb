"""Timing a whole process."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Timing(NamedTuple):
    """A process's wall time, the peak memory of it or its largest child, and what it printed."""

    seconds: float
    peak_mb: int
    printed: str


def timed(command: Sequence[str | Path], worst_exit: int = 0, folder: Path | None = None) -> Timing:
    """Runs a command in `folder`, and ends this program if its exit code is above `worst_exit`."""
    # Through GNU time, since a child of this process would start from this one's peak.
    done = subprocess.run(["time", "-f", "%e %M", *command], capture_output=True, text=True, cwd=folder)
    if done.returncode > worst_exit:
        sys.exit(done.stderr)
    seconds, peak_kb = done.stderr.split()[-2:]
    return Timing(float(seconds), int(peak_kb) // 1024, done.stdout)
