"""The record of a folder's finished outputs, by which a second run resumes the first."""

from __future__ import annotations

import hashlib
from pathlib import Path

from veilwing.core.files import cache_dir, source_digest


class ResumeManifest:
    """Lists a folder's finished outputs in the cache, since an output that merely exists could be a raw copy.

    An entry holds only for the same input, output, settings and anonymizer code.
    """

    def __init__(self, folder: Path, settings: str) -> None:
        self._path = cache_dir() / f"done-{_digest(str(folder.resolve()))}.txt"
        self._settings = settings, source_digest("anonymizer/**/*.py")
        self._done = set(self._path.read_text().split()) if self._path.exists() else set()

    def has(self, source: Path, target: Path) -> bool:
        """Returns whether `target` was finished from `source`, and neither has changed since."""
        return source.exists() and target.exists() and self._entry(source, target) in self._done

    def add(self, source: Path, target: Path) -> None:
        """Records that `target` was finished from `source`."""
        with self._path.open("a") as file:
            file.write(f"\n{self._entry(source, target)}")

    def _entry(self, *paths: Path) -> str:
        files = [
            file
            for path in paths
            for file in (sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path])
        ]
        states = [(str(file.resolve()), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
        return _digest(repr((self._settings, states)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
