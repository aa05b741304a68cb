"""The Gymnasium environment: an agent flies the twin by velocity, and sees only anonymized frames."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from threadpoolctl import ThreadpoolController

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.models.hub import models_folder
from veilwing.anonymizer.models.runtime import desktop_provider
from veilwing.anonymizer.privacy.exposure.copy_search import CopySearch
from veilwing.core.errors import InputError
from veilwing.core.threads import single_threaded_libraries
from veilwing.hil.control.commands import Velocity
from veilwing.hil.control.observation import (
    MOST_PEOPLE,
    PERSON_COLUMNS,
    Observation,
    ObservationBuilder,
    autopilot_state,
)
from veilwing.hil.flight.plan import FlightPlan
from veilwing.scenarios.envs.episode import Episode
from veilwing.scenarios.faults import Fault
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.portraits import own_portraits
from veilwing.scenarios.scenario import Scenario
from veilwing.scenarios.scoring.privacy import PrivacyScorer
from veilwing.slam_eval.backends.systems import load_slam

_LARGEST = 1e6
_STATE_LIMITS = np.array([100] * 3 + [20] * 3 + [np.pi] * 3, np.float32)
_CELL_M, _CLEARANCE_M, _LOWEST_M, _TALLEST_M = 0.5, 0.4, 0.1, 2.0
_CRASH_REWARD = -10.0


class PatrolEnv(gymnasium.Env[Any, np.ndarray]):
    """A coverage task in the twin, with one step for each camera frame.

    An observation is that of a `Control` step's policy, and an action is flown as `Velocity.from_action` of it. The
    reward is 1 for entering a new 0.5 m grid cell, minus 1 for each exposed face, or -10 for a crash.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        scenario: Scenario | str | Path = "lab-walk",
        anonymizer: str = "semantic",
        settings: Sequence[str] = (),
        render_mode: str | None = None,
        slam: str | None = None,
        faults: Sequence[Fault] | None = None,
    ) -> None:
        """`settings` are `KEY=VALUE` strings, as for `--set`. `faults` take the place of the scenario's own."""
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"The only render mode is rgb_array, not {render_mode}.")
        loaded = load_scenario(scenario).with_settings(settings)
        self._scenario = loaded if faults is None else replace(loaded, faults=faults)
        if not (loaded.gps or slam):
            raise InputError(f'{loaded.name} has no GPS, so the environment needs a SLAM: slam="orbslam3".')
        self.render_mode, self.metadata = render_mode, {**self.metadata, "render_fps": loaded.camera_hz}
        self._detector, self._slam = load_detector("yunet", models_folder(None)), load_slam(slam) if slam else None
        self._anonymizer = load_anonymizer(AnonymizerConfig(anonymizer, provider=desktop_provider()))
        self._portraits, self._seconds = own_portraits(loaded, None), FlightPlan(loaded.flight).seconds
        shape = loaded.stereo.height, loaded.stereo.width, 3
        self._parts: dict[str, spaces.Box] = {
            "left": spaces.Box(0, 255, shape, np.uint8),
            "right": spaces.Box(0, 255, shape, np.uint8),
            "state": spaces.Box(-_STATE_LIMITS, _STATE_LIMITS),
            "people": spaces.Box(-_LARGEST, _LARGEST, (MOST_PEOPLE, PERSON_COLUMNS)),
            "slam": spaces.Box(-_LARGEST, _LARGEST, (7,)),
            "seconds": spaces.Box(0, _LARGEST, (1,)),
        }
        self.observation_space, self.action_space = spaces.Dict({**self._parts}), spaces.Box(-1, 1, (4,), np.float32)
        self._episode: Episode | None = None
        self._pools = ThreadpoolController()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts an episode in a hover at the scenario's take-off height, and returns the observation and info."""
        super().reset(seed=seed)
        self.close()
        seeds = self.np_random.integers(2**63, size=2).tolist()
        search = CopySearch.of(self._anonymizer)
        self._scorer = PrivacyScorer(self._detector, self.np_random, probe_px=sys.maxsize, search=search)  # no probes
        with single_threaded_libraries(self._pools):
            self._episode = episode = Episode(self._scenario, seeds, self._portraits, self._anonymizer, self._slam)
            self._build, self._started_us = ObservationBuilder(episode.rig.camera), 0
            observation, info = self._fly(episode, Velocity())
        self._visited = {_cell(info["position"])}
        return observation, info

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Flies the action until the next frame. A crash terminates the episode; the plan's duration truncates it."""
        if (episode := self._episode) is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        with single_threaded_libraries(self._pools):
            observation, info = self._fly(episode, Velocity.from_action(action))
        crashed = bool(episode.rig.collisions.collision) or self._has_crashed(info["position"], info["people"])
        cell = _cell(info["position"])
        reward = _CRASH_REWARD if crashed else float((cell not in self._visited) - info["faces_exposed"])
        self._visited.add(cell)
        return observation, reward, crashed or episode.client.is_overridden(), info["seconds"] >= self._seconds, info

    def render(self) -> np.ndarray | None:
        """Returns the latest anonymized left image in RGB, or None without a render mode or an episode."""
        if not (self.render_mode and self._episode):
            return None
        return np.ascontiguousarray(self._anonymized.frame.images[0][..., ::-1])

    def close(self) -> None:
        """Shuts down the simulator. `reset` starts a new one."""
        if self._episode:
            self._episode.close()
        self._episode = None

    def _fly(self, episode: Episode, command: Velocity) -> tuple[Observation, dict[str, Any]]:
        """Where a fault has taken the frame, the last one is observed again."""
        rig, exposures = episode.rig, []
        if finished := episode.fly(command):
            sample, output = finished
            assert output.anonymized
            self._anonymized, self._slam_pose = output.anonymized, output.pose
            exposures = self._scorer.add(rig.rectifier(sample.raw), output.anonymized, sample.truth)
        self._started_us = self._started_us or rig.time_us
        observation = self._build(self._anonymized, self._slam_pose, autopilot_state(episode.client, episode.origin))
        for name in ("state", "people", "slam"):
            observation[name] = observation[name].clip(self._parts[name].low, self._parts[name].high)
        return observation, {
            "seconds": (rig.time_us - self._started_us) / 1e6,
            "position": rig.pose.position.copy(),
            "rotation": rig.pose.rotation.copy(),
            "people": rig.people,
            "faces_seen": len(exposures),
            "faces_exposed": sum(each.exposed for each in exposures),
        }

    def _has_crashed(self, position: np.ndarray, people: np.ndarray) -> bool:
        near = -position[2] < _TALLEST_M and (np.linalg.norm(people - position[:2], axis=1) < _CLEARANCE_M).any()
        return bool(near or -position[2] < _LOWEST_M or not self._scenario.world.is_open(position[None])[0])


def _cell(position: np.ndarray) -> tuple[int, ...]:
    return tuple(np.round(position[:2] / _CELL_M).astype(int).tolist())
