"""The command line, and its exit codes."""

from __future__ import annotations

import sys
import traceback

import click

from veilwing.commands.airsim import export, serve
from veilwing.commands.anonymize import anonymize
from veilwing.commands.evaluate import evaluate
from veilwing.commands.hardware import board, doctor, onboard, parameters, ros, station
from veilwing.commands.profile import profile
from veilwing.commands.regression import baseline, compare
from veilwing.commands.run import list_scenarios, replay, run
from veilwing.commands.searches import hunt, sweep
from veilwing.commands.slam import study
from veilwing.commands.train import proxies, train
from veilwing.core.errors import RigError, VeilwingError
from veilwing.core.stopping import listen_for_stops, stoppable


@click.group(
    commands=[
        *(run, replay, list_scenarios, compare, baseline, sweep, hunt, serve, export),
        *(anonymize, evaluate, study, train, proxies),
        *(onboard, station, ros, board, parameters, doctor, profile),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="veilwing")
def cli() -> None:
    """A simulation-first testbed for privacy-preserving drones.

    Exit codes: 0 passed, 1 a criterion failed, 2 bad usage or input, 3 the rig could not run, 130 interrupted.
    """


def main() -> None:
    """Runs the command line, and turns each kind of error into a message and an exit code."""
    try:
        with stoppable():
            listen_for_stops()
            cli(prog_name="veilwing", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Stopped.", err=True)
        sys.exit(130)
    except VeilwingError as error:
        _fail(error)
    except ImportError as error:
        _fail(RigError(f"{error}. Run `make setup`; scenarios need Python 3.10 to 3.13 on x86-64 Linux."))
    except OSError as error:
        _fail(RigError(str(error)))
    except Exception:
        traceback.print_exc()  # a bug in Veilwing; Python's own exit code would read as a failed criterion
        sys.exit(RigError.exit_code)


def _fail(error: VeilwingError) -> None:
    click.echo("Error: " + " ".join(str(error).splitlines()), err=True)
    sys.exit(error.exit_code)
