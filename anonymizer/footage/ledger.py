"""Which outputs are already done, so that a folder's second run goes on where the first stopped.

That an output exists proves nothing: it could be a raw copy. So a note of each is kept in the cache.
"""

from __future__ import annotations

import hashlib
from pathlib import Path

from veilwing_core.files import cache_dir


class Ledger:
    def __init__(self, folder: Path, settings: str) -> None:
        self._path, self._settings = cache_dir() / f"done-{_digest(str(folder.resolve()))}.txt", settings
        self._done = set(self._path.read_text().split()) if self._path.exists() else set()

    def has(self, source: Path, target: Path) -> bool:
        return source.exists() and target.exists() and self._entry(source, target) in self._done

    def add(self, source: Path, target: Path) -> None:
        with self._path.open("a") as file:
            file.write(f"\n{self._entry(source, target)}")

    def _entry(self, *paths: Path) -> str:
        files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
        states = [(str(file.resolve()), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
        return _digest(repr((self._settings, states)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
