"""Submitting, following and cancelling actions."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Literal, TypedDict

import awp

from ._errors import E_STOPPED, ActionFailed, Closed, Refused, Stopped, printable
from ._link import LinkLost
from ._loop import detach
from ._native import Error, Frame
from ._options import find
from ._params import plain
from ._state import State

_RATE_LIMIT_PATIENCE_S = 1.0
_WHY, _WHY_PATIENCE_S = "x-awpedge.why", 0.25
_MAX_LOST_SUBMISSIONS = 3  # since a submission may itself be what costs the connection


class Submission(TypedDict, total=False):
    """docs/python.md explains each."""

    embodiment: str | None
    preempt: Literal["replace", "queue", "blend", "reject"] | None
    basis: Frame | Literal[False] | None
    deadline_s: float | None
    valid_for_s: float | None


class Action:
    """A submitted action. Any thread may use it."""

    def __init__(
        self, actions: "Actions", action_id: str, action_type: str, request: dict[str, Any], last_stop: object
    ) -> None:
        self.id = action_id
        self.type = action_type
        self._actions, self._state, self._request = actions, actions._state, request
        self._last_stop = last_stop
        self._status: dict[str, Any] = {}
        self._withdrawn = False  # it must not be sent, nor sent again
        self._settled = False  # it will not be sent again
        self._ended = False
        self._error: Error | None = None
        self._on_halt: Callable[[], None] | None = None
        self._whole: Joined | None = None

    @property
    def _parts(self) -> Sequence["Action"]:
        """The actions that the world knows it as."""
        return (self,)

    @property
    def _cause(self) -> Error | None:
        """Why it ended, unless the policy stopped it."""
        return None if self._withdrawn else self._error

    @property
    def status(self) -> dict[str, Any]:
        """The newest that the world reported, with `state` and perhaps `progress` and `reason`."""
        self._state.pulse.seen = True
        return self._status

    @property
    def done(self) -> bool:
        self._state.pulse.seen = True
        return self._ended

    def wait(self, timeout: float | None = None) -> None:
        """Returns when the action completes, and raises ActionFailed when it ends otherwise.

        Ctrl-C cancels the action. A timeout does not.
        """
        self._state.control.run(self._actions.wait(self, timeout), self._state.pulse, undo=self._abandon)

    def cancel(self) -> None:
        """Is Session.stop for this action alone."""
        self._state.control.run(self._actions.cancel([self]), self._state.pulse, finish=True)

    def _abandon(self) -> None:
        self._actions.abandon(self)

    def _never_sent(self) -> Stopped:
        return Stopped(f"{self.type} was stopped before the world had it")

    def _halt(self) -> None:
        on_halt, self._on_halt = self._on_halt, None
        if on_halt:
            on_halt()

    def _describe(self) -> str:
        state, stream = self._status.get("state", "being submitted"), self._status.get("stream")
        if state == "pending_approval":
            return f"{self.type} waits for an operator's approval"
        if stream:
            applied, clamped = stream.get("frames_applied", 0), stream.get("clamped_count", 0)
            return f"{self.type} is {state}: {applied} setpoints applied, {clamped} clamped or refused by a limit"
        return f"{self.type} is {state}" + (", clamped by a limit" if self._status.get("clamped") else "")


class Joined(Action):
    """An action for each of several embodiments. Its status is the first failure, or a running part's."""

    def __init__(self, actions: "Actions", parts: list[Action]) -> None:
        action_id, action_type = "+".join(part.id for part in parts), parts[0].type if parts else ""
        super().__init__(actions, action_id, action_type, {}, actions._last_stop)
        self._members, self._ended = parts, not parts
        self._failed: Action | None = None
        for part in parts:
            part._whole = self

    @property
    def _parts(self) -> Sequence[Action]:
        return self._members

    @property
    def _cause(self) -> Error | None:
        return self._failed._cause if self._failed else None

    @property
    def status(self) -> dict[str, Any]:
        running = (part for part in self._members if not part._ended)
        return (self._failed or next(running, self._members[0])).status if self._members else {}

    def _part_ended(self, part: Action) -> None:
        if part._error and not self._failed:
            self._failed, self._error = part, part._error
        self._ended = all(member._ended for member in self._members)


class Actions:
    """A session's actions. All but compose, send, send_async, stop and why run on the control thread."""

    def __init__(self, state: State) -> None:
        self.live: dict[str, Action] = {}  # oldest first
        self._state = state
        self._numbers = itertools.count(1)
        self._last_failure: Error | None = None
        self._last_stop = object()  # a new one for each stop, which also covers the actions being composed

    def compose(self, action_type: str, params: Mapping[str, Any] | None, options: Submission) -> Action:
        """Runs on the policy's thread, so that the basis is what it had read when it decided."""
        last_stop, pulse = self._last_stop, self._state.pulse
        if unknown := options.keys() - Submission.__annotations__.keys():
            raise TypeError(f"unexpected keyword {unknown.pop()!r}; an action's params go in a dict")
        deadline_s, valid_for_s = options.get("deadline_s"), options.get("valid_for_s")
        request = {
            "params": dict(params or {}),
            "embodiment_id": self._performer(action_type, options.get("embodiment")),
            "preempt": options.get("preempt"),
            "basis": self._basis_ns(action_type, options.get("basis")),
        }
        if deadline_s is not None:
            request["deadline_ms"] = max(1, round(deadline_s * 1e3))
        if valid_for_s is not None and not pulse.lockstep:
            request["valid_until_ns"] = max(0, time.monotonic_ns() + pulse.offset_ns + round(valid_for_s * 1e9))
        return Action(self, f"a{next(self._numbers)}", action_type, plain(request), last_stop)

    def compose_together(self, requests: Sequence[tuple[str, str, dict[str, Any]]], options: Submission) -> Action:
        """Makes one action of an embodiment, a type and params for each part."""
        names = [name for name, _, _ in requests]
        together = {"together": names} if len(names) > 1 else {}
        parts = [
            self.compose(kind, params | together, options | {"embodiment": name}) for name, kind, params in requests
        ]
        return Joined(self, parts) if together else parts[0]

    def _basis_ns(self, action_type: str, basis: Frame | Literal[False] | None) -> int | None:
        """By default an action that awaits approval gets none, which would go stale before a person could decide."""
        if isinstance(basis, Frame):
            return basis.ts_mono_ns
        if basis is False:
            return None
        if basis is not None:
            raise TypeError("a basis is a frame that the policy has read, or False")
        manifest, newest_ns = self._state.manifest, self._state.pulse.basis_ns
        declared = find(manifest["action_schemas"], "action type", action_type, key="type")
        required = manifest.get("safety_policy", {}).get("x-awpedge.require_basis")
        return None if newest_ns < 0 or (declared.get("requires_approval") and not required) else newest_ns

    def _performer(self, action_type: str, wanted: str | None) -> str:
        """Refuses what was not granted (AWP-AGT-003)."""
        state, bound = self._state, self._state.protocol.embodiments
        if state.ended:
            raise state.ended.with_traceback(None)
        find(state.manifest["action_schemas"], "action type", action_type, key="type")
        able: list[str] = [
            entry["id"] for entry in state.manifest["embodiments"] if action_type in entry["action_types"]
        ]
        for name in able:
            if name in bound and wanted in (None, name) and action_type in state.protocol.granted_action_types:
                return name
        raise Error(
            f"{action_type} is not granted: it is for {wanted or able}, and this session's embodiments are {bound}"
        )

    def send(self, action: Action) -> Action:
        return self._state.control.run(self.submit(action), undo=action._abandon)

    async def send_async(self, action: Action) -> Action:
        return await self._state.control.run_async(self.submit(action), undo=action._abandon)

    def stop(self) -> Coroutine[Any, Any, None]:
        """Returns the work for the control thread."""
        self._last_stop = object()
        return self.cancel()

    async def submit(self, action: Action) -> Action:
        if any(part._last_stop is not self._last_stop for part in action._parts):
            raise action._never_sent()
        self.live.update((part.id, part) for part in action._parts)
        if not isinstance(action, Joined):
            await self._submit_part(action)
            return action
        # All leave before the first answer comes.
        outcomes = await asyncio.gather(*map(self._submit_part, action._parts), return_exceptions=True)
        if errors := [outcome for outcome in outcomes if outcome]:
            raise action._error or errors[0]
        return action

    async def _submit_part(self, action: Action) -> None:
        try:
            await self._admit(action)
        except asyncio.CancelledError:  # the world may have it
            self.abandon(action)
            raise
        except Error as error:
            self._end(action, error)
            raise
        finally:
            action._settled = True
            self._state.announce()

    async def _admit(self, action: Action) -> None:
        protocol, deadline, lost = self._state.protocol, time.monotonic() + _RATE_LIMIT_PATIENCE_S, 0
        while True:
            link = await self._state.live_link()
            if action._status:  # the replay reported it
                return
            if action._withdrawn:
                raise action._never_sent()
            if lost == _MAX_LOST_SUBMISSIONS:
                raise Error(f"{action.type} did not reach the world: the connection was lost at each of {lost} tries")
            try:
                if action.id in protocol.actions:
                    protocol.resubmit(action.id)
                else:
                    protocol.submit(action.type, action_id=action.id, **action._request)
                await link.call(protocol.last_id, action.type)
                return
            except LinkLost:
                lost += 1
                continue
            except awp.AwpError as error:
                raise Refused(action.type, error) from None
            except Refused as refusal:
                pause_s = refusal.data.get("retry_after_ms", 0) / 1000
                rate_limited = refusal.code == awp.ErrorCode.ENVELOPE_EXCEEDED and refusal.retryable and pause_s > 0
                if not rate_limited or protocol.lockstep or time.monotonic() + pause_s > deadline:
                    raise
            await asyncio.sleep(pause_s)

    async def do(self, action: Action) -> None:
        await self.finish(await self.submit(action))

    async def finish(self, action: Action) -> None:
        try:
            await self.wait(action, None)
        finally:
            self.abandon(action)

    async def wait_until(self, holds: Callable[[], object], timeout_s: float | None = None) -> None:
        try:
            async with asyncio.timeout(timeout_s):
                await self._state.until(holds)
        except TimeoutError:
            raise TimeoutError(f"after {timeout_s:g} s, {await self._ask_why()}") from None

    async def wait(self, action: Action, timeout_s: float | None) -> None:
        await self.wait_until(lambda: action._ended, timeout_s)
        if action._error:
            raise action._error.with_traceback(None)

    def abandon(self, action: Action) -> None:
        """Cancels an action whose caller has left."""
        for part in self.withdraw([part for part in action._parts if part.id in self.live and not part._withdrawn]):
            detach(self._send_cancel(part))

    def withdraw(self, actions: list[Action] | None = None) -> list[Action]:
        """Returns them newest first, so that cancelling one never starts another that was queued behind it."""
        actions = list(self.live.values()) if actions is None else [part for one in actions for part in one._parts]
        for action in actions:
            action._withdrawn = True
            action._halt()
        return actions[::-1]

    async def cancel(self, actions: list[Action] | None = None) -> None:
        actions = self.withdraw(actions)
        await asyncio.shield(asyncio.gather(*(detach(self._send_cancel(action)) for action in actions)))
        if self._state.pulse.lockstep:  # braking takes ticks
            return
        await self.wait_until(lambda: all(action._ended for action in actions))
        for error in (action._error for action in actions):
            if isinstance(error, ActionFailed) and error.reason == "abort_failed":
                raise error

    async def _send_cancel(self, action: Action) -> None:
        state = self._state
        while not action._ended:
            settled = action._settled
            try:
                await state.call_again("action.cancel", {"action_id": action.id}, f"the cancel of {action.type}")
                return
            except Refused as refusal:
                if refusal.code != awp.ErrorCode.ACTION_UNKNOWN:
                    raise
            if settled:
                self._end(action, action._never_sent())
            await state.until(lambda: action._settled)  # the cancel overtook the submission

    def take_status(self, status: dict[str, Any]) -> None:
        ended = awp.ActionState(status["state"]).terminal
        if ended:
            self._state.protocol.actions.pop(status["action_id"], None)
        if action := self.live.get(status["action_id"]):
            action._status = status
            if ended:
                self._end(action, None if status["state"] == "completed" else ActionFailed(action.type, status))

    def end_all(self, error: Closed) -> None:
        for action in list(self.live.values()):
            self._end(action, error)

    def _end(self, action: Action, error: Error | None) -> None:
        if self.live.pop(action.id, None):
            action._error = self._last_failure = error
            action._ended = True
            action._halt()
            if whole := action._whole:
                whole._part_ended(action)
                # The world stops the parts that run. This stops those that it has not started, or not yet heard of.
                if error and not self._state.ended and not self._succeeded(action):
                    self.abandon(whole)
            self._state.announce()

    def _succeeded(self, part: Action) -> bool:
        """Whether a later action of the same group takes over, which cancelling this one's rest would stop."""
        together = part._request["params"]["together"]
        return part._status.get("state") in ("preempted", "cancelled") and any(
            other._whole is not part._whole and other._request["params"].get("together") == together
            for other in self.live.values()
        )

    def why(self) -> str:
        control = self._state.control
        return self._known_reason() if control.inherited else control.run(self._ask_why())

    async def _ask_why(self) -> str:
        """A world that lacks the method is not asked: it would take the question for a sign of life."""
        state, answers = self._state, []
        if _WHY in state.manifest.get("extensions", ()) and not (state.ended or state.link.lost or state.resuming):
            with contextlib.suppress(TimeoutError, LinkLost, Refused):
                async with asyncio.timeout(_WHY_PATIENCE_S):
                    answers = (await state.link.call(state.protocol.request(_WHY, {}), _WHY))["why"]
        reasons = [printable(f"{answer['embodiment']}: {answer['text']}") for answer in answers]
        return " | ".join([*reasons, self._doing()]) if reasons else self._known_reason()

    def _known_reason(self) -> str:
        state = self._state
        if state.ended:
            return str(state.ended)
        if state.link.lost or state.resuming:
            return "the connection to the world is lost, and the session is being resumed"
        if state.e_stopped:
            return E_STOPPED
        return self._doing() + (f"; the last one: {self._last_failure}" if self._last_failure and not self.live else "")

    def _doing(self) -> str:
        if not self._state.protocol.embodiments:
            return "this session only observes"
        live = [action._describe() for action in list(self.live.values())]
        if not live:
            return "no action is live"
        return "; ".join(live + ["time moves only by tick()"] * self._state.pulse.lockstep)
