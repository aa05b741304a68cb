"""Following an autopilot's flight mode, for a run's events."""

from __future__ import annotations

from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.scenarios.evidence.events import Incident


class ModeLog:
    """Each change of the flight mode, and of the failsafe, while the vehicle is armed."""

    def __init__(self, client: MavlinkClient) -> None:
        self.incidents: list[Incident] = []
        self._client, self._mode = client, ""

    def update(self, time_us: int) -> None:
        """Call it after each `MavlinkClient.poll`."""
        client = self._client
        if client.armed():
            mode = f"{client.mode}, in failsafe" if client.in_failsafe() else client.mode
            if self._mode and mode != self._mode:
                self.incidents.append(Incident("mode_change", time_us, mode))
            self._mode = mode
