"""Loads a run's result and saves it as a baseline, which is a report.json reduced to what a comparison needs."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path

from veilwing.core.errors import InputError
from veilwing.core.files import atomic_write
from veilwing.core.formats import load_json
from veilwing.scenarios.result import FORMAT, Result

_DIGITS = 5


def load_result(run: Path) -> Result:
    """Loads a result from a run's folder, its report.json, or a baseline file."""
    return load_json(run / "report.json" if run.is_dir() else run, Result, FORMAT, "the report of a run")


def save_baseline(result: Result, path: Path) -> None:
    """Writes a baseline with one metric per line, for readable diffs. It overwrites only this scenario's baseline."""
    if path.is_dir() or (path.with_name("report.html").exists() and path.name == "report.json"):
        raise InputError(f"{path} is a folder or a run's own report. Name a file such as {result.scenario}.json.")
    if path.exists() and (other := load_result(path).scenario) != result.scenario:
        raise InputError(f"{path} is the baseline of {other}, and not of {result.scenario}.")
    encoded = json.dumps(asdict(replace(result, attacks=[], body_attacks=[], stage_ms={}, events=[])))
    rounded = json.loads(encoded, parse_float=lambda text: round(float(text), _DIGITS))
    entries = ",\n".join(f"  {json.dumps(key)}: {_by_lines(value)}" for key, value in rounded.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as partial:
        partial.write_text(f"{{\n{entries}\n}}\n")


def _by_lines(value: object) -> str:
    if not (value and isinstance(value, (dict, list))):
        return json.dumps(value)
    parts = [{key: each} for key, each in value.items()] if isinstance(value, dict) else [[each] for each in value]
    lines, encoded = ",\n".join(f"    {json.dumps(part)[1:-1]}" for part in parts), json.dumps(value)
    return f"{encoded[0]}\n{lines}\n  {encoded[-1]}"
