"""The cache folder, and writing a file so that nobody sees half of it."""

from __future__ import annotations

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator
from uuid import uuid4

from platformdirs import user_cache_path


def cache_dir() -> Path:
    folder = Path(os.environ.get("VEILWING_CACHE") or user_cache_path("veilwing"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a temporary name, and renames it to `path` only if the block ends well."""
    partial = path.with_name(f".partial-{uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def cached(name: str, make: Callable[[], bytes]) -> Path:
    """A file in the cache, made on first use."""
    path = cache_dir() / name
    if not path.is_file():
        with written_whole(path) as partial:
            partial.write_bytes(make())
    return path
