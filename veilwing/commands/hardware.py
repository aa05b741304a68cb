"""The commands for hardware and HIL: `veilwing onboard`, `station`, `ros`, `board`, `parameters` and `doctor`."""

from __future__ import annotations

import logging
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

import click

from veilwing.commands import common
from veilwing.core.errors import InputError, RigError, VeilwingError
from veilwing.core.stopping import stoppable


@contextmanager
def _as_a_service() -> Iterator[None]:
    """Logs to stderr, and treats Ctrl-C as a normal exit, for commands that run until they are stopped."""
    log = logging.getLogger("veilwing")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    with suppress(KeyboardInterrupt), stoppable():
        yield


@click.command()
@click.argument("config", type=common.PATH, required=False)
def onboard(config: Path | None) -> None:
    """Run the companion computer by the TOML file CONFIG. Without one, it waits for a HIL session on this machine."""
    from veilwing.hil.companion import service
    from veilwing.hil.config import load_config

    with _as_a_service():
        service.serve(load_config(config), lambda address: click.echo(f"On board, at {address}"))


@click.command()
@click.option("--onboard", default="127.0.0.1", metavar="HOST[:PORT]", help="Where `veilwing onboard` runs.")
@common.token_file
@click.option("--host", default="127.0.0.1", help="Where the page listens.")
@click.option("--port", type=common.PORT, default=7461, help="0 takes a free one.")
@click.option("--recordings", type=common.PATH, default="recordings", metavar="DIR", help="Where recordings go.")
@click.option("--record", is_flag=True, help="Record from the start.")
def station(**options: Any) -> None:
    """Watch and command the drone from a web page."""
    from veilwing.hil.station import server

    with _as_a_service():
        server.serve(server.StationOptions(**options), lambda address: click.echo(f"Open {address}"))


@click.command()
@click.argument("remappings", nargs=-1, metavar="[FROM:=TO]...")
@click.option("--config", type=common.PATH, metavar="FILE", help="Its [anonymizer] and [slam] are used.")
@click.option("--mono", is_flag=True, help="Take the one topic `image`, and run no SLAM.")
@click.option("--ros", "version", type=click.Choice(["1", "2"]), help="Default: $ROS_VERSION, or what Python finds.")
def ros(remappings: tuple[str, ...], config: Path | None, mono: bool, version: str | None) -> None:
    """Anonymize camera topics as a ROS 1 or ROS 2 node, and publish SLAM's pose."""
    from veilwing.hil.config import load_config
    from veilwing.hil.ros import node
    from veilwing.hil.ros.middleware import open_middleware

    if stray := [word for word in remappings if ":=" not in word]:
        raise InputError(f"A remapping is FROM:=TO, not '{stray[0]}'.")
    loaded = load_config(config)
    with _as_a_service(), closing(open_middleware(version, remappings, packages=node.PACKAGES)) as middleware:
        node.serve(loaded, mono, middleware)


@click.command()
def board() -> None:
    """Stand in for a Pixhawk in a HIL rehearsal: the built-in autopilot, on pseudo-terminals."""
    from veilwing.sim.autopilot.board import Board

    with _as_a_service():
        Board().serve(lambda usb, telem2: click.echo(f"USB is {usb} and TELEM2 is {telem2}"))


@click.command()
@click.argument("vehicle")
@click.option("--sitl", is_flag=True, help="For PX4 SITL, instead of a board in HIL mode.")
def parameters(vehicle: str, sitl: bool) -> None:
    """Print the PX4 parameters that simulate VEHICLE (a name or a TOML file), as a file for QGroundControl.

    `veilwing run` sets them itself. Load them yourself for a PX4 that flies in `veilwing serve`.
    """
    from veilwing.core.px4 import HITL_OUTPUTS, SITL_OUTPUTS
    from veilwing.sim.px4.parameters import airframe_parameters, parameter_file
    from veilwing.sim.vehicle.airframe import load_airframe

    values = airframe_parameters(load_airframe(vehicle), SITL_OUTPUTS if sitl else HITL_OUTPUTS)
    click.echo(parameter_file(values), nl=False)


@click.command()
@click.option("--config", type=common.PATH, metavar="FILE", help="Check this machine as the companion of that file.")
@common.rig_options
@common.slam_options
@common.models
def doctor(config: Path | None, **options: Any) -> None:
    """Check what a rig needs, and say how to mend what is missing. It takes the options of `run`."""
    if config:
        from veilwing.hil.companion.checks import companion_checks
        from veilwing.hil.config import load_config

        common.refuse_beside_config(options)
        checks = companion_checks(load_config(config))
    else:
        from veilwing.scenarios.rigs.checks import desktop_checks
        from veilwing.scenarios.runner.options import RunOptions

        checks = desktop_checks(RunOptions(**options))
    failures = 0
    for name, check in checks.items():
        try:
            click.echo(f"{click.style('ok  ', 'green')}  {name:13} {check()}")
        except VeilwingError as error:
            click.echo(f"{click.style('FAIL', 'red')}  {name:13} {error}")
            failures += 1
    sys.exit(RigError.exit_code if failures else 0)
