import sys
from pathlib import Path

# `python -m` puts the working folder first, where the user's own `scenarios` or `sim` would shadow ours.
if Path(sys.path[0]).resolve() == Path.cwd() != Path(__file__).resolve().parents[1]:
    sys.path.append(sys.path.pop(0))

from veilwing.cli import main

main()
