"""Streams of setpoints."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import awp
import numpy as np
from numpy.typing import ArrayLike

from ._actions import Action, Joined
from ._controls import Control, Layout, Setpoints, Vector
from ._core import Core
from ._errors import Stopped
from ._native import Error, Sender
from ._part import Part
from ._streams import ShmStream

Mode = Literal["settle", "track"]

_STOPPED = "the servo stream was stopped; call servo() to move again"


class Servo(Sender):
    """A streaming action that follows setpoints. Leaving its `with` block stops the arm."""

    def __init__(self, core: Core, action: Action, names: tuple[str, ...], binding: str) -> None:
        super().__init__(core.pulse, names)
        self.action = action
        self.binding = binding
        self.dropped = 0
        """Setpoints not sent because a connection was down. The world's watchdog ends the action if that lasts."""
        self._core = core

    def stop(self) -> None:
        """Returns with the arm at rest."""
        self._core.control.run(self._stop(), self._core.pulse, finish=True)

    async def _stop(self) -> None:
        await self._core.actions.cancel([self.action])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._core.control.inherited:
            self.stop()

    def _check_running(self) -> None:
        action = self.action
        if cause := action._cause:
            raise cause.with_traceback(None)
        if any(part._withdrawn or part._ended for part in action._parts):
            raise Stopped(_STOPPED)
        if self._core.ended:
            raise self._core.ended.with_traceback(None)


def _last_seq(core: Core, channel: str) -> int:
    return core.servos[channel].seq if channel in core.servos else 0


class _Outlet(Servo):
    """One embodiment's command channel. For an arm's positions it is the whole servo, with no Python in send()."""

    def __init__(self, core: Core, action: Action, names: tuple[str, ...], channel: str, reliable: bool) -> None:
        super().__init__(core, action, names, core.binding_of(channel))
        if core.options.binding not in (None, self.binding):
            raise Error(f"the world does not carry channel {channel} on {core.options.binding}")
        self._channel, self._channel_id, self._reliable = channel, core.protocol.channels[channel], reliable
        self._slot = core.stream.commands.get(channel) if isinstance(core.stream, ShmStream) else None

    def _open(self) -> None:
        # A channel's seq rises for the whole session. The action before has ended, so its seq is final.
        self.seq = _last_seq(self._core, self._channel)
        self._core.servos[self._channel], self._topic = self, self._slot
        self._slot = None
        self.action._on_halt = lambda: setattr(self, "_topic", None)

    def _send_bytes(self, payload: bytes) -> None:
        """The base class calls it when it has no shared memory to write to."""
        self._check_running()
        core = self._core
        core.pulse.seen = True
        self.seq += 1
        # Over shm, an action follows only the slot that existed when it began.
        if self.binding == "shm" or core.attaching:
            self.dropped += 1
            if self._reliable:
                raise Error(f"channel {self._channel} lost its connection, and the setpoint was not sent")
            return
        now_ns = max(0, time.monotonic_ns() + core.pulse.offset_ns)
        frame = awp.Frame(self._channel_id, self.seq, now_ns, payload, keyframe=True)
        core.control.post(core.queue_setpoint, frame, self._reliable)


class _Splitting(Servo):
    """Checks a whole setpoint before any share of it leaves."""

    def __init__(self, core: Core, action: Action, setpoints: Setpoints, binding: str) -> None:
        super().__init__(core, action, (), binding)
        self._setpoints = setpoints

    def send(
        self,
        vector: ArrayLike,
        /,
        velocity: ArrayLike | None = None,
        stiffness: ArrayLike | None = None,
        damping: ArrayLike | None = None,
        effort: ArrayLike | None = None,
    ) -> None:
        shares = self._setpoints.split(vector, velocity, stiffness, damping, effort)
        self._check_running()
        self._send_shares(shares)

    def _send_shares(self, shares: list[list[Vector]]) -> None:
        raise NotImplementedError


class _Streaming(_Splitting):
    def __init__(self, core: Core, action: Action, setpoints: Setpoints, outlets: list[_Outlet]) -> None:
        super().__init__(core, action, setpoints, outlets[0].binding)
        self._outlets, self.seq = outlets, outlets[0].seq

    def _send_shares(self, shares: list[list[Vector]]) -> None:
        try:
            for outlet, layout, lists in zip(self._outlets, self._setpoints.layouts, shares, strict=True):
                outlet.send(*([np.concatenate(lists)] if layout.control == "impedance" else lists))
        except Stopped:
            self._check_running()  # which knows whether another part was the cause
            raise
        self.seq, self.dropped = self._outlets[0].seq, max(outlet.dropped for outlet in self._outlets)


class _Lockstep(_Splitting):
    """The next tick submits the newest setpoint as an action, which replaces the one before."""

    def __init__(self, core: Core, setpoints: Setpoints, requests: list[tuple[str, str, dict[str, Any]]]) -> None:
        super().__init__(core, Joined(core.actions, []), setpoints, "inline")
        self._requests, self._stopped = requests, False

    def _check_running(self) -> None:
        super()._check_running()
        if self._stopped or self.action._last_stop is not self._core.actions._last_stop:
            raise Stopped(_STOPPED)

    def _send_shares(self, shares: list[list[Vector]]) -> None:
        requests = [
            (embodiment, action_type, params | {"values": np.concatenate(lists)})
            for (embodiment, action_type, params), lists in zip(self._requests, shares, strict=True)
        ]
        self._unsent = self._core.actions.compose_together(requests, {})
        self._core.before_tick[self._submit] = None
        self.seq += 1

    async def _submit(self) -> None:
        try:
            self._check_running()
        except Error:  # the next send() tells
            return
        self.action = self._unsent
        await self._core.actions.submit(self.action)

    async def _stop(self) -> None:
        self._stopped = True
        await super()._stop()


def _lay_out(parts: Sequence[Part], control: Control) -> Setpoints:
    if control not in get_args(Control):
        raise ValueError(f"control is one of {get_args(Control)}, not {control!r}")
    if len(parts) == 1:
        return Setpoints([Layout(control, parts[0].schema, "")])
    layouts = []
    for part in parts:
        beside_tool = control in ("pose", "twist") and "closed_rad" in part.schema  # a gripper, which takes positions
        layouts.append(Layout("position" if beside_tool else control, part.schema, f"{part.id}/"))
    return Setpoints(layouts)


def _params(layout: Layout, mode: Mode | None) -> dict[str, Any]:
    return {"control": layout.control} | ({"mode": mode} if mode else {})


def lockstep_servo(core: Core, parts: Sequence[Part], mode: Mode | None, control: Control, reliable: bool) -> Servo:
    if reliable:
        raise Error("lockstep has no queue of setpoints: send one before each tick")
    setpoints, requests = _lay_out(parts, control), []
    for part, layout in zip(parts, setpoints.layouts, strict=True):
        taken = [entry["name"] for entry in part.schema.get("controls", ())]
        if not taken:
            raise Error(f"{part.id} takes no setpoints in lockstep mode; send chunks")
        if layout.control not in taken:
            raise Error(f"{part.id} does not take {layout.control} commands; it takes {taken}")
        requests.append((part.id, part.action_type("setpoint"), _params(layout, mode)))
    return _Lockstep(core, setpoints, requests)


async def start_servo(core: Core, parts: Sequence[Part], mode: Mode | None, control: Control, reliable: bool) -> Servo:
    setpoints, streams = _lay_out(parts, control), [part.streaming_type(reliable) for part in parts]
    await core.until(lambda: not (core.attaching or core.link.lost))
    requests = [
        (
            part.id,
            action_type,
            _params(layout, mode) | ({"first_seq": _last_seq(core, channel) + 1} if reliable else {}),
        )
        for part, (action_type, channel), layout in zip(parts, streams, setpoints.layouts, strict=True)
    ]
    action = core.actions.compose_together(requests, {})
    outlets = [
        _Outlet(core, own, layout.packed_names, channel, reliable)
        for own, (_, channel), layout in zip(action._parts, streams, setpoints.layouts, strict=True)
    ]
    await core.actions.submit(action)
    try:
        await core.actions.wait_until(
            lambda: all(own._status.get("state") == "executing" or own._ended for own in action._parts)
        )
    except asyncio.CancelledError:
        core.actions.abandon(action)
        raise
    if any(own._ended or own._withdrawn for own in action._parts):
        raise action._error or Stopped("the servo stream was stopped as it began")
    for outlet in outlets:
        outlet._open()
    return outlets[0] if len(parts) == 1 and control == "position" else _Streaming(core, action, setpoints, outlets)
