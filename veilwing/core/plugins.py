"""Importing the user's own code, which is named as `module:object`."""

from __future__ import annotations

import sys
import traceback
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any, Iterator

from veilwing.core.errors import InputError


def is_plugin(name: str) -> bool:
    """Whether a name is that of a plug-in, and not of something built in."""
    return ":" in name


@contextmanager
def importing(kind: str, name: str, folder: Path | None) -> Iterator[tuple[Any, Path | None]]:
    """Yields the object and its source file, from Python's path or else `folder`, by default the working folder.

    An error in the import or in the block becomes an InputError with the plug-in's line. `kind` is as in "detector".
    """
    module_name, _, attribute = name.partition(":")
    if module_name.endswith(".py"):
        raise InputError(f"Name the {kind} by its module, as in {Path(module_name).stem}:{attribute}.")
    if (searched := str(folder or Path.cwd())) not in sys.path:
        sys.path.append(searched)
    source = None
    try:
        module = import_module(module_name)
        source = getattr(module, "__file__", None)
        yield attrgetter(attribute)(module), Path(source) if source else None
    except (Exception, SystemExit) as error:
        file = Path(source or f"{module_name.rpartition('.')[2]}.py")
        raise InputError(f"The {kind} {name} failed{described_error(error, file)}") from error


def line_in(error: BaseException, file: Path) -> int | None:
    """The last line that an error's traceback has in a file of this name."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((frame.lineno for frame in frames if Path(frame.filename).name == file.name), None)


def described_error(error: BaseException, file: Path) -> str:
    """The words that follow "failed": the line in the user's file, if it has one, and the error."""
    where = f" at line {line}" if (line := line_in(error, file)) else ""
    return f"{where}: {type(error).__name__}: {error}"
