"""Pre-flight checks. Each returns a description of what it found, or raises an error that says how to fix it."""

from __future__ import annotations

import time
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Callable, Dict

import numpy as np

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.core.camera import CAMERAS
from veilwing.core.clock import now_us
from veilwing.core.errors import RigError
from veilwing.core.mailbox import Mailbox
from veilwing.core.thread_group import ThreadGroup, disable_core_dumps
from veilwing.hil.cameras.layout import camera_layout
from veilwing.hil.cameras.sources import camera_frames
from veilwing.hil.config import SIMULATOR, CameraConfig, OnboardConfig
from veilwing.hil.flight.board_setup import FLIGHT_PARAMETERS, HIL_PARAMETERS, flight_faults, hil_faults
from veilwing.hil.flight.mavlink_client import MavlinkClient, Task
from veilwing.hil.perception.slam_supervisor import slam_system
from veilwing.hil.transport.mavlink_links import SerialLink, open_link
from veilwing.hil.transport.messages import Ping, Pong, Status
from veilwing.hil.transport.websocket import connect_to_companion, link_token
from veilwing.slam_eval.backends.settings import SlamCamera
from veilwing.slam_eval.backends.systems import SlamSystem

Checks = Dict[str, Callable[[], str]]

_MOST_OFFSET_S = 1.0
_CAMERA_S = 15.0


def companion_checks(config: OnboardConfig) -> Checks:
    """Returns the checks, by name, for the machine that will run `veilwing onboard`. That service must be stopped."""
    disable_core_dumps()
    simulated = config.camera.source == SIMULATOR
    checks: Checks = {
        "models": partial(models, config.anonymizer),
        "GPU provider": partial(_provider, config),
        "camera": partial(_camera, config.camera),
        "SLAM": lambda: slam(
            slam_system(config.slam, config.anonymizer.plugin_folder) if config.camera.stereo else None
        ),
        "token": lambda: f"{len(link_token(config.link.token_file))} characters",
    }
    if not (simulated and config.autopilot.link.startswith("udp")):  # the relay runs only in a HIL session
        checks["autopilot"] = partial(board, config.autopilot.link, simulated, config.autopilot.position == "gps")
    return checks


def models(config: AnonymizerConfig) -> str:
    """Checks that the detector and the method load, on the CPU."""
    anonymizer = load_anonymizer(config.with_changes(provider="cpu"))
    return f"{anonymizer.detector_name}; {anonymizer.name.split(' (')[0]}"


def slam(system: SlamSystem | None) -> str:
    """Checks that the SLAM system starts, in stereo mode."""
    if system is None:
        return "none is to run"
    with TemporaryDirectory() as folder:
        system.start(SlamCamera.of(CAMERAS["zed-vga"], 10), Path(folder, "slam.log")).close()
    return system.described("stereo")


def serial_port(device: str) -> str:
    """Checks that the serial device can be opened."""
    with closing(SerialLink(device)) as link:
        if link.last_error:
            raise RigError(link.last_error)
    return f"{device} opens"


def board(address: str, for_hil: bool, uses_gps: bool = True) -> str:
    """Checks the autopilot's version and parameters, for a HIL session or for a real flight."""
    names = HIL_PARAMETERS if for_hil else FLIGHT_PARAMETERS
    with closing(open_link(address)) as link:
        if isinstance(link, SerialLink) and link.last_error:
            raise RigError(link.last_error)
        client = MavlinkClient(link)
        client.timeout_s = 5
        client.poll(now_us())
        try:
            _carry_out(client.until("answer", client.connected), client)
        except RigError:
            raise RigError(
                f"No autopilot answers at {address}. On TELEM2, cross TX and RX, and set MAV_1_CONFIG to 102, "
                "MAV_1_MODE to 2 and SER_TEL2_BAUD to this link's rate."
            ) from None
        _carry_out(client.connect(), client)
        _carry_out(client.read_parameters(names), client)
        _carry_out(client.next_heartbeat(), client)  # gives SYS_STATUS time to list the sensors
    values = {name: client.parameters[name] for name in names if name in client.parameters}
    if for_hil:
        faults = hil_faults(values, client.in_hil())
    else:
        faults = flight_faults(values, client.in_hil(), uses_gps and not client.has_gps())
    if faults:
        raise RigError(" ".join(faults))
    version = f"PX4 v{'.'.join(map(str, client.version))}" if client.version else "PX4 of an unknown version"
    return ", ".join([version, *(f"{name} {value}" for name, value in values.items())])


def companion(address: str, token_file: Path | None) -> str:
    """Checks that the companion at `address` answers and, unless MAVLink is relayed to it, has an autopilot."""
    with connect_to_companion(address, "check", link_token(token_file)) as (connection, hello):
        connection.send(Ping(0))
        _, status = connection.receive(5), connection.receive(5)
    assert isinstance(status, Status)
    if not status.connected and not (hello.simulated and hello.relay_port):
        raise RigError("It hears no autopilot. Stop `veilwing onboard` there, and run `veilwing doctor --config FILE`.")
    return f"{hello.rig['companion']}, on {hello.rig['provider']}"


def clock_offset(address: str, token_file: Path | None) -> str:
    """Checks that the companion's wall clock is within a second of this machine's."""
    with connect_to_companion(address, "check", link_token(token_file)) as (connection, _):
        asked_at = time.time()
        connection.send(Ping(0))
        pong, answered_at = connection.receive(5), time.time()
    assert isinstance(pong, Pong)
    offset_s = pong.unix_s - (asked_at + answered_at) / 2
    if abs(offset_s) > _MOST_OFFSET_S:
        raise RigError(f"The companion's clock is off by {offset_s:+.1f} s. Run `sudo timedatectl set-ntp true` there.")
    return f"{1000 * offset_s:+.0f} ms, with a round trip of {1000 * (answered_at - asked_at):.0f} ms"


def _provider(config: OnboardConfig) -> str:
    """Opens every network and runs the detector, so that TensorRT has built its engines before the service starts."""
    started, wanted = time.monotonic(), config.anonymizer
    width, height = config.camera.size
    anonymizer = load_anonymizer(wanted)
    anonymizer.warm_up((width // 2 if config.camera.stereo else width, height))
    provider = anonymizer.provider
    if provider == "cpu" and wanted.provider == "auto" and Path("/etc/nv_tegra_release").exists():
        raise RigError("This Jetson would run on its CPU. Install NVIDIA's onnxruntime-gpu wheel for your JetPack.")
    return f"{provider}, warmed up in {time.monotonic() - started:.1f} s"


def _camera(camera: CameraConfig) -> str:
    if camera.source == SIMULATOR:
        return "the simulator, in a HIL session"
    threads, first = ThreadGroup(), Mailbox[np.ndarray]()

    def look() -> None:  # on a thread, since OpenCV can wait for ever on a device
        with closing(camera_frames(camera)) as pictures:
            first.put(next(pictures))
        threads.stopping.set()

    threads.start(look)
    threads.stopping.wait(_CAMERA_S)
    threads.check()
    if (picture := first.take()) is None:
        raise RigError(f"No picture came in {_CAMERA_S:g} s. Check camera.source.")
    stereo = camera_layout(camera, picture).stereo
    kind = f"a pair with f {stereo.intrinsics.fx:.0f} px, {stereo.baseline_m:.3f} m apart" if stereo else "one eye"
    return f"{picture.shape[1]}x{picture.shape[0]}, {kind}"


def _carry_out(task: Task, client: MavlinkClient) -> None:
    for _ in task:
        time.sleep(0.01)
        client.poll(now_us())
