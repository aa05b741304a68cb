"""Runs a scenario on many seeds, one after another, and prints the range of each figure.

python benchmarks/seeds.py FIRST_SEED COUNT OUT_DIR [words for `veilwing run`]
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median


def main(first: str, count: str, out: str, *words: str) -> None:
    figures: dict[str, list[float]] = defaultdict(list)
    passes = 0
    for seed in range(int(first), int(first) + int(count)):
        folder, started = Path(out, f"seed-{seed}"), time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "veilwing", "run", *words, f"--seed={seed}", f"--out={folder}"])
        if done.returncode > 1:
            sys.exit(done.returncode)
        figures["wall_s"].append(time.perf_counter() - started)
        report = json.loads((folder / "report.json").read_text())
        passes += report["passed"]
        measured = {name: metric["value"] for name, metric in report["metrics"].items()}
        for attack in report["attacks"]:
            measured[f"{attack['recogniser']}, {attack['gallery']}{', pooled' * attack['pooled']}"] = attack[
                "recall_at_1"
            ]["value"]
            measured[f"{attack['recogniser']}, raw"] = attack["recall_at_1_raw"]["value"]
        for name, value in measured.items():
            if value is not None:
                figures[name].append(value)
    print(f"\n{passes} of {count} passed\n{'':40}{'least':>9}{'median':>9}{'most':>9}")
    for name, values in figures.items():
        print(f"{name:40}{min(values):9.3f}{median(values):9.3f}{max(values):9.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
