"""Running a policy on a thread of its own, so that no error or stall of it can stop the setpoint stream."""

from __future__ import annotations

import ctypes
import sys
import threading
import time
import traceback
from typing import Callable

from veilwing.core.mailbox import Mailbox
from veilwing.hil.control.commands import PolicyCommand, checked_command
from veilwing.hil.control.observation import Observation

STALL_S = 2.0  # of wall time for one call, on every rig
_IDLE_S = 0.2


class PolicyThread:
    """Calls a policy on the newest observation. After its first failure it is not called again."""

    def __init__(self, policy: Callable[[Observation], object]) -> None:
        self.commands = Mailbox[PolicyCommand]()
        self._policy, self._observations = policy, Mailbox[Callable[[], Observation]]()
        self._answered, self._stopping = threading.Event(), threading.Event()
        self._called_at: float | None = None
        self._failure: tuple[str, str] | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, observe: Callable[[], Observation]) -> None:
        """Queues a function that builds an observation, in place of any that is still waiting. It never blocks."""
        self._answered.clear()
        self._observations.put(observe)

    def wait(self) -> None:
        """Blocks until the policy has answered the last observation, or has failed."""
        while not (self.failure() or self._answered.wait(_IDLE_S)):
            pass

    def failure(self) -> tuple[str, str] | None:
        """What the policy did, as in "raised ValueError", and its traceback. None while it works."""
        called_at = self._called_at
        if not self._failure and called_at is not None and time.monotonic() - called_at > STALL_S:
            stack = traceback.extract_stack(sys._current_frames()[self._thread.ident or 0])
            self._failure = f"gave no answer within {STALL_S:g} s", _formatted(stack)
            self.close()
            # A policy that loops would hold Python's lock for the rest of the flight. One that blocks ends on waking.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(SystemExit)
            )
        return self._failure

    def close(self) -> None:
        """Lets the thread end after the call in progress."""
        self._stopping.set()

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                if observe := self._observations.take(_IDLE_S):
                    self.commands.put(self._call(observe()))
                    self._answered.set()
        except BaseException as error:  # sys.exit too
            said = "".join(traceback.format_exception_only(type(error), error))
            stack = traceback.extract_tb(error.__traceback__)
            was_refused = any(frame.name == checked_command.__name__ for frame in stack)
            what = "returned what cannot be flown" if was_refused else f"raised {type(error).__name__}"
            self._failure = self._failure or (what, _formatted(stack) + said)
            self._answered.set()

    def _call(self, observation: Observation) -> PolicyCommand:
        self._called_at = time.monotonic()
        try:
            return checked_command(self._policy(observation))
        finally:
            self._called_at = None


def _formatted(stack: traceback.StackSummary) -> str:
    """The part of a stack from the policy on."""
    ours = [at for at, frame in enumerate(stack) if frame.filename in (__file__, checked_command.__code__.co_filename)]
    frames = stack[max(ours, default=-1) + 1 :]
    return "".join(["Traceback (most recent call last):\n", *traceback.format_list(frames)]) if frames else ""
