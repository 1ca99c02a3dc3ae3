"""Runs a chunking policy: the arm follows one chunk while a thread of the run's own computes the next."""

import asyncio
import math
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import awp
import numpy as np

from ._actions import Action
from ._arm import Arm, timed_rows
from ._channel import Channel
from ._controls import Vector
from ._errors import E_STOPPED, Refused, Stopped
from ._group import Group, GroupState
from ._link import log
from ._loop import awaitable_gate, detach
from ._native import Error, Frame, JointState

_SLICE_S = 0.02


@dataclass
class _Inference:
    """The worker fills it in, and then calls wake."""

    wake: Callable[[], None]
    awaited: str = "state of the arm"
    state: JointState | GroupState | None = None
    rows: Vector | None = None
    error: BaseException | None = None


class PolicyRun:
    """A policy that is running. Leaving its `with` block stops the arm.

    It is supervised on the session's control thread. Nothing here, wait() included, is a sign of life
    to the world's watchdog, except the worker's reading of a new observation.
    """

    def __init__(
        self,
        arm: Arm | Group,
        policy: Callable[..., Any],
        step_s: float,
        inputs: Sequence[Channel[Frame]],
        period_s: float,
        timeout_s: float | None,
        warm_up_s: float,
    ) -> None:
        self.chunks = 0
        """How many the world has taken."""
        self.late = 0
        """How many the world has refused as too old."""
        self.latency_s = math.nan
        """From the capture of the last state to the policy's answer."""
        self._arm, self._policy, self._step_s, self._inputs = arm, policy, step_s, tuple(inputs)
        self._core = core = arm._core
        safety = core.manifest.get("safety_policy", {})
        watchdog_ms = safety.get("safe_state", {}).get("watchdog_ms", 2000)
        self._max_age_ms: float = safety.get("max_basis_age_ms", math.inf)
        self._period_s, self._warm_up_s, self._timeout_s = period_s, warm_up_s, timeout_s or watchdog_ms / 1000
        if not 0 <= period_s < self._timeout_s:
            raise ValueError(f"period_s must be from 0 to below timeout_s, {self._timeout_s:g}, not {period_s}")
        self._last_stop = core.actions._last_stop
        self._requests: queue.SimpleQueue[_Inference | None] = queue.SimpleQueue()
        self._running: Action | None = None  # the last that the world took
        self._offered: Action | None = None
        self._refusal: Refused | None = None  # since then
        self._task: asyncio.Task[None] | None = None
        self._halted = self._ended = self._paused = False
        self._error: BaseException | None = None

    @property
    def done(self) -> bool:
        return self._ended

    def wait(self, timeout: float | None = None) -> None:
        """Returns when the policy has finished or stop() was called, and otherwise raises what ended the run.

        Ctrl-C stops the arm. A timeout does not.
        """
        self._core.control.run(self._core.actions.wait_until(lambda: self._ended, timeout), undo=self._halt)
        if self._error:
            raise self._error

    def stop(self) -> None:
        """Returns with the arm at rest. An inference under way goes on by itself, and its answer is dropped."""
        self._core.control.run(self._stop(), finish=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if not self._core.control.inherited:
            self.stop()
            if self._error and not kind and not isinstance(self._error, Stopped):
                raise self._error

    def _work(self) -> None:
        while inference := self._requests.get():
            try:
                self._infer(inference)
            except BaseException as error:
                inference.error = error
            inference.wake()

    def _infer(self, inference: _Inference) -> None:
        frames = []
        for channel in self._inputs:
            inference.awaited = f"frame of {channel.name}"
            frames.append(channel.read(self._timeout_s))
        inference.awaited = "state of the arm"
        inference.state = self._arm.read(self._timeout_s)
        if self._halted:
            return
        inference.awaited = "answer from the policy"
        answer = self._policy(inference.state, *frames)
        if answer is not None:
            chunk = answer["actions"] if isinstance(answer, Mapping) else answer
            _, inference.rows = timed_rows(chunk, len(self._arm.joint_names), self._step_s)

    # The rest runs on the control thread.

    async def _start(self) -> None:
        threading.Thread(target=self._work, name="awp-edge policy", daemon=True).start()
        self._task = detach(self._drive())
        detach(self._finish(self._task))

    def _halt(self) -> None:
        if self._task:
            self._task.cancel()

    async def _stop(self) -> None:
        self._halt()
        while not self._ended:
            await asyncio.sleep(_SLICE_S / 4)

    async def _finish(self, task: asyncio.Task[None]) -> None:
        await asyncio.wait([task])
        self._halted = True
        self._requests.put(None)
        error = None if task.cancelled() else self._error or task.exception()
        if error and not isinstance(error, Stopped):
            log(f"the policy's run ends, and the arm stops: {error!r}")
        actions = self._core.actions
        parts = [part for action in (self._running, self._offered) if action for part in action._parts]
        try:
            await actions.cancel([part for part in parts if part.id in actions.live])
        except Error as failure:
            error = error or failure
        self._error, self._ended = error, True
        self._core.announce()

    async def _drive(self) -> None:
        since_s, limit_s = time.monotonic(), self._warm_up_s
        while True:
            began_s, at_rest = time.monotonic(), not self._running or self._running._ended
            woken, wake = awaitable_gate()
            self._requests.put(inference := _Inference(wake))
            while not woken.done():
                self._check()
                if time.monotonic() - since_s > limit_s:
                    raise self._timed_out(inference, limit_s)
                await asyncio.wait([woken], timeout=_SLICE_S)
            if inference.error:  # a task could not raise every kind
                self._error = inference.error
                return
            self._check()
            if inference.rows is None or inference.state is None:
                break
            first = math.isnan(self.latency_s)
            if await self._follow(inference.rows, inference.state, at_rest) or first:
                since_s, limit_s = time.monotonic(), self._timeout_s
            await asyncio.sleep(began_s + self._period_s - time.monotonic())
        while self._running and not self._running.done:  # the policy has finished, and its last chunk plays out
            await asyncio.sleep(_SLICE_S)
        self._check()

    def _check(self) -> None:
        """After any stop the run is over, so that nothing resumes by itself."""
        core = self._core
        if core.closing:
            raise Stopped("the session was closed")
        if core.ended:
            raise core.ended
        if core.actions._last_stop is not self._last_stop:
            raise Stopped("the robot was stopped; call run_policy() to move again")
        if self._running and self._running._error:
            raise self._running._error
        if core.e_stopped:
            raise Error(E_STOPPED)

    def _timed_out(self, inference: _Inference, limit_s: float) -> TimeoutError:
        if self._refusal:
            return TimeoutError(f"for {limit_s:g} s no chunk came in time. {self._too_late()}")
        setting = "warm_up_s" if math.isnan(self.latency_s) else "timeout_s"
        return TimeoutError(f"no {inference.awaited} came within {setting}, {limit_s:g} s")

    def _too_late(self) -> str:
        late = f"The policy answered after {self.latency_s * 1e3:.0f} ms"
        if self.latency_s * 1e3 > self._max_age_ms:
            return f"{late}, but max_basis_age_ms under [safety] is {self._max_age_ms}"
        return f"{late}, and {self._refusal}"

    async def _follow(self, rows: Vector, state: JointState | GroupState, at_rest: bool) -> bool:
        """The basis is always the state that the policy saw. Says whether the world took the chunk."""
        arm, self.latency_s = self._arm, state.age_s
        if (length_s := len(rows) * self._step_s) < 2 * self.latency_s and self.chunks and not self._paused:
            self._paused = True
            log(f"the arm pauses: a chunk of {length_s:.2g} s cannot cover two inferences of {self.latency_s:.2g} s")
        # No row has passed for an arm that stood waiting. A late chunk stays short, to be refused as late alone.
        if at_rest and len(rows) and self.latency_s * 1e3 <= self._max_age_ms:
            rows = np.vstack([np.tile(state.applied_rad, (int(self.latency_s / self._step_s), 1)), rows])
        try:
            if isinstance(arm, Group):
                chunk = arm._chunk(rows, self._step_s, state, "blend")
                try:
                    await chunk.submit()
                finally:
                    self._offered = chunk.action
            else:
                assert isinstance(state, JointState)
                self._offered = arm._follow(rows, self._step_s, state, "blend", "joint")
                await self._core.actions.submit(self._offered)
        except Refused as refusal:
            if refusal.code != awp.ErrorCode.STALE_INTENT:
                raise
            self._refusal, self.late = refusal, self.late + 1
            if self.late == 1:
                log(f"a chunk is dropped. {self._too_late()}")
            return False
        self._running, self._offered, self._refusal = self._offered, None, None
        self.chunks += 1
        return True


def run_policy(
    arm: Arm | Group,
    policy: Callable[..., Any],
    step_s: float,
    inputs: Sequence[Channel[Frame]] = (),
    *,
    period_s: float = 0.1,
    timeout_s: float | None = None,
    warm_up_s: float = 120,
) -> PolicyRun:
    """Calls `policy(state, *frames)` again and again in the background, with a new frame of each input.

    The policy returns rows of joint positions, step_s apart; or a mapping that has them as "actions", as an
    openpi server does; or None when it has finished. docs/python.md explains the rest.
    """
    if not isinstance(arm, Arm | Group) or not all(isinstance(channel, Channel) for channel in inputs):
        raise TypeError("run_policy takes an arm or a group, and channels, from awp_edge.connect()")
    for name, value in {"step_s": step_s, "timeout_s": timeout_s, "warm_up_s": warm_up_s}.items():
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"{name} must be positive and finite, not {value}")
    if arm._core.pulse.lockstep:
        raise Error("a lockstep world waits for its policy: call follow() and tick() in a loop")
    run = PolicyRun(arm, policy, step_s, inputs, period_s, timeout_s, warm_up_s)
    arm._core.control.run(run._start(), undo=run._halt)
    return run
