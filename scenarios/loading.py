"""Finding and running scenario scripts."""

from __future__ import annotations

import ast
import runpy
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from veilwing.core.errors import InputError, VeilwingError, unknown_name
from veilwing.core.files import running_script
from veilwing.core.plugins import line_in

if TYPE_CHECKING:
    from veilwing.scenarios.scenario import Scenario

_LIBRARY = Path(__file__).parent / "library"


def built_in_scenarios() -> dict[str, str]:
    """Maps each built-in scenario's name to the first line of its script's docstring."""
    return {
        name: (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
        for name, path in _scripts().items()
    }


def load_scenario(name_or_path: Scenario | str | Path) -> Scenario:
    """Loads a built-in scenario by name, or a script's variable `scenario`. A `Scenario` is returned unchanged."""
    from veilwing.scenarios.scenario import Scenario  # slow to import, and not needed for listing

    if isinstance(name_or_path, Scenario):
        return name_or_path
    path = script_of(name_or_path)
    sys.path.insert(0, script_folder := str(path.parent.absolute()))  # as under `python script.py`
    try:
        with running_script(path):
            scenario = runpy.run_path(str(path)).get("scenario")
    except SyntaxError as error:
        raise InputError(f"{error.filename or path}, line {error.lineno or 1}: {error.msg}") from error
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, VeilwingError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{path}, line {line_in(error, path) or 1}: {cause}") from error
    finally:
        sys.path.remove(script_folder)
    if not isinstance(scenario, Scenario):
        raise InputError(f"{path} must set a variable `scenario = Scenario(...)`.")
    return replace(scenario, name=_name(path)) if scenario.name == Scenario.name else scenario


def script_of(name_or_path: str | Path) -> Path:
    """Returns the script file for a built-in scenario's name or for a path, or raises `InputError`."""
    if not isinstance(name_or_path, (str, Path)):
        raise InputError("Give the scenario's name or the path of its script, which other processes can load.")
    path = _scripts().get(str(name_or_path), Path(name_or_path))
    if path.is_file():
        return path
    if path.suffix == ".py" or len(path.parts) > 1:
        raise InputError(f"There is no scenario script at {path}.")
    if Path(f"{path}.py").is_file():
        raise InputError(f"There is no built-in scenario {path}. Did you mean the script {path}.py?")
    raise unknown_name("scenario", str(name_or_path), _scripts())


def _scripts() -> dict[str, Path]:
    return {_name(path): path for path in sorted(_LIBRARY.glob("[a-z]*.py"))}


def _name(script: Path) -> str:
    return script.stem.replace("_", "-")
