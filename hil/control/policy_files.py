"""Naming a policy, so that a companion computer can load it from its own disk. No code crosses the link."""

from __future__ import annotations

import ast
import inspect
import sys
from contextlib import suppress
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, Callable

from veilwing.anonymizer.models.runtime import sha256
from veilwing.core.errors import InputError
from veilwing.core.files import running_script
from veilwing.core.plugins import described_error
from veilwing.hil.transport.messages import PolicyName


def name_of(policy: Callable[..., object]) -> PolicyName:
    """Names a function or a variable at the top of a file, or an object of such a class with plain attributes."""
    code: Any = inspect.unwrap(policy) if inspect.isfunction(policy) else type(policy).__call__
    names = getattr(code, "__globals__", {})
    path, kind, state = Path(names.get("__file__") or ""), type(policy), None
    found = [name for name, value in names.items() if value is policy]
    if not found and names.get(kind.__name__) is kind:
        with suppress(TypeError, ValueError, SyntaxError):
            ast.literal_eval(state := repr(vars(policy)))
            found = [kind.__name__]
    if not (found and path.is_file()):
        raise InputError(
            "The companion loads a policy by its name. Make it a function at the top level of its file, or an object "
            "whose attributes are only numbers, text and lists."
        )
    module = names["__name__"] if names.get("__package__") else path.stem
    return PolicyName(module, found[0], str(path.absolute()), sha256(path), state)


def load_policy(name: PolicyName, folder: Path | None) -> Callable[..., object]:
    """Runs this computer's copy of the policy's file afresh, and returns the policy.

    The copy is looked for in `folder`, on Python's path, and at the simulator's path. It must be the same file.
    """
    file = Path(name.path)
    places = [(folder or Path.cwd()) / file.name, *_on_pythons_path(name.module), file]
    copies = [place for place in places if place.is_file()]
    path = next((copy for copy in copies if sha256(copy) == name.sha256), None)
    if path is None:
        found = f"Its {copies[0]} differs from the simulator's" if copies else f"It has no {file.name}"
        raise InputError(f"{found}. Copy the policy's file to {places[0]}.")
    if not (spec := spec_from_file_location(name.module, path)) or not spec.loader:
        raise InputError(f"{path} is not a Python file.")
    module, imported = module_from_spec(spec), sys.modules.get(name.module)
    sys.modules[name.module] = module  # where `dataclass` looks for it
    sys.path.append(str(path.parent))
    try:
        with running_script(path):
            spec.loader.exec_module(module)
        policy = getattr(module, name.attribute)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The policy's file failed{described_error(error, path)}. It must run there: keep a policy in a file of "
            "its own, apart from the scenario, if the companion lacks the simulator's libraries."
        ) from error
    finally:
        sys.path.remove(str(path.parent))
        sys.modules[name.module] = imported or module
    if name.state is not None:
        policy = object.__new__(policy)
        vars(policy).update(ast.literal_eval(name.state))
    return policy


def _on_pythons_path(module: str) -> list[Path]:
    with suppress(ImportError, ValueError):
        if (spec := find_spec(module)) and spec.origin:
            return [Path(spec.origin)]
    return []
