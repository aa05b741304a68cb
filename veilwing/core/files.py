"""The cache folder, atomic file writes, and paths in scenario scripts."""

from __future__ import annotations

import glob
import hashlib
import os
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Callable, Iterator
from uuid import uuid4

from platformdirs import user_cache_path

from veilwing.core.errors import RigError

_script_folder: ContextVar[Path | None] = ContextVar("script_folder", default=None)


@contextmanager
def running_script(script: Path) -> Iterator[None]:
    """Makes `script_path` count from this script's folder, while the script runs."""
    token = _script_folder.set(script.parent)
    try:
        yield
    finally:
        _script_folder.reset(token)


def script_path(name: Path | str) -> Path:
    """Resolves a path against the folder of the scenario script that is running, or else the working directory."""
    return (_script_folder.get() or Path()) / os.path.expanduser(name)  # noqa: PTH111


def cache_dir() -> Path:
    """Returns the cache folder (VEILWING_CACHE, or the user's cache directory), creating it if needed."""
    folder = Path(os.environ.get("VEILWING_CACHE") or user_cache_path("veilwing"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable_cache(folder, error) from error
    return folder


def unwritable_cache(folder: Path, error: OSError) -> RigError:
    """Returns the error for a cache folder that cannot be created or written to."""
    return RigError(f"The cache {folder} cannot be written: {error.strerror}. Set VEILWING_CACHE to another folder.")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a temporary path, and renames it to `path` only if the block raises no exception."""
    partial = path.with_name(f".partial-{uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@lru_cache(maxsize=None)
def source_digest(*patterns: str) -> str:
    """A hash of the package's files that match these glob patterns.

    The version number would not do as a cache's key, since a checkout changes without a new one.
    """
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for pattern in patterns:
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def cached(name: str, make: Callable[[], bytes]) -> Path:
    """Returns the path of a cached file, calling `make` for its content if it is missing, corrupt or unreadable.

    `name` must change with everything that decides the content. The file's own name also holds its checksum.
    """
    folder, stem, suffix = cache_dir(), Path(name).stem, Path(name).suffix

    def path_for(content: bytes) -> Path:
        return folder / f"{stem}.{hashlib.sha256(content).hexdigest()[:12]}{suffix}"

    for path in sorted(folder.glob(f"{glob.escape(stem)}.{'?' * 12}{suffix}")):
        with suppress(OSError):
            if path == path_for(path.read_bytes()):
                return path
    path = path_for(content := make())
    try:
        with atomic_write(path) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise unwritable_cache(folder, error) from error
    return path
