"""The cache folder, and writing a file so that nobody sees half of it."""

from __future__ import annotations

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from platformdirs import user_cache_path


def cache_dir() -> Path:
    folder = Path(os.environ.get("VEILWING_CACHE") or user_cache_path("veilwing"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a temporary name, and renames it to `path` only if the block ends well."""
    partial = path.with_name(f".partial-{os.getpid()}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
