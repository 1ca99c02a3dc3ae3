"""The asyncio form of the package. Each name does what the blocking one does."""

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Generic, Self, Unpack

from numpy.typing import ArrayLike

from . import _actions, _arm, _channel, _group, _part, _requests, _servo
from ._actions import Submission
from ._channel import F_co
from ._controls import Control
from ._core import Core
from ._native import Frame, Image, JointState, Sample
from ._newest import Newest, gather
from ._options import Keywords, Options
from ._params import plain
from ._session import SessionBase

__all__ = ["Action", "Arm", "Channel", "Group", "Servo", "Session", "connect"]


def _interrupted() -> bool:
    """Ctrl-C and a timeout both reach a task as a bare cancellation. Only asyncio.run's signal handler knows which."""
    handler = getattr(signal.getsignal(signal.SIGINT), "func", None)
    return bool(getattr(getattr(handler, "__self__", None), "_interrupt_count", 0))


class Channel(Generic[F_co]):
    def __init__(self, channel: _channel.Channel[F_co]) -> None:
        self.name, self.declared, self.poll = channel.name, channel.declared, channel.poll
        self.frame_name, self.intrinsics = channel.frame_name, channel.intrinsics
        self._channel = channel

    @property
    def binding(self) -> str:
        return self._channel.binding

    @property
    def copies(self) -> int:
        return self._channel.copies

    async def read(self, timeout: float | None = None) -> F_co:
        try:
            async with asyncio.timeout(timeout):
                return await self._channel._read_async()
        except TimeoutError:
            self._channel._raise_silent(timeout or 0)

    async def __aiter__(self) -> AsyncIterator[F_co]:
        while True:
            yield await self._channel._read_async()


class Action:
    def __init__(self, action: _actions.Action) -> None:
        self.id, self.type = action.id, action.type
        self._action, self._actions = action, action._actions
        self._control, self._pulse = action._state.control, action._state.pulse

    @property
    def status(self) -> dict[str, Any]:
        return self._action.status

    @property
    def done(self) -> bool:
        return self._action.done

    async def wait(self, timeout: float | None = None) -> None:
        """Ctrl-C under asyncio.run cancels the action. A timeout, or any other cancelling of the task, does not."""
        work = self._actions.wait(self._action, timeout)
        await self._control.run_async(work, self._pulse, undo=self._abandon_if_interrupted)

    def _abandon_if_interrupted(self) -> None:
        if _interrupted():
            self._action._abandon()

    async def cancel(self) -> None:
        await self._control.run_async(self._actions.cancel([self._action]), self._pulse, finish=True)


class Servo:
    def __init__(self, servo: _servo.Servo) -> None:
        self.binding = servo.binding
        self.send = servo.send
        """It never waits, so it is no coroutine."""
        self._servo, self._action = servo, Action(servo.action)

    @property
    def action(self) -> Action:
        if self._action._action is not self._servo.action:  # in lockstep each setpoint is one
            self._action = Action(self._servo.action)
        return self._action

    @property
    def seq(self) -> int:
        return self._servo.seq

    @property
    def dropped(self) -> int:
        return self._servo.dropped

    async def stop(self) -> None:
        core = self._servo._core
        await core.control.run_async(self._servo._stop(), core.pulse, finish=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._servo._core.control.inherited:
            await self.stop()


async def _start_servo(
    core: Core,
    parts: list[_part.Part],
    read: Callable[[float], Awaitable[object]],
    mode: _servo.Mode | None,
    control: Control,
    reliable: bool,
) -> Servo:
    if core.pulse.lockstep:
        return Servo(_servo.lockstep_servo(core, parts, mode, control, reliable))
    await read(_arm.STATE_TIMEOUT_S)
    return Servo(await core.control.run_async(_servo.start_servo(core, parts, mode, control, reliable), core.pulse))


class Arm(_arm.ArmBase):
    def __init__(self, core: Core, part: _part.Part) -> None:
        super().__init__(core, part)
        self.joints = Channel(part.joints)
        self.read, self.poll = self.joints.read, part.joints.poll

    def __aiter__(self) -> AsyncIterator[JointState]:
        return aiter(self.joints)

    async def servo(
        self, mode: _servo.Mode | None = None, control: Control = "position", reliable: bool = False
    ) -> Servo:
        return await _start_servo(self._core, [self._part], self.read, mode, control, reliable)

    async def move_joints(self, q_rad: ArrayLike, speed_scale: float | None = None) -> JointState:
        core = self._core
        await core.control.run_async(core.actions.do(self._move_joints(q_rad, speed_scale)), core.pulse)
        return await self.read(_arm.STATE_TIMEOUT_S)

    async def follow(
        self,
        chunk: ArrayLike,
        step_s: float,
        basis: Frame | None = None,
        preempt: _arm.Preempt = "blend",
        space: _arm.Space = "joint",
    ) -> Action:
        return Action(await self._core.actions.send_async(self._follow(chunk, step_s, basis, preempt, space)))


class Group(_group.GroupBase):
    async def read(self, timeout: float | None = None) -> _group.GroupState:
        await asyncio.sleep(0)
        try:
            async with asyncio.timeout(timeout):
                while not (state := self.poll()):
                    i = self._awaited()
                    self._unread[i] = await self._parts[i].joints._read_async()
        except TimeoutError:
            self._parts[i].joints._raise_silent(timeout or 0)
        return state

    async def __aiter__(self) -> AsyncIterator[_group.GroupState]:
        while True:
            yield await self.read()

    async def servo(
        self, mode: _servo.Mode | None = None, control: Control = "position", reliable: bool = False
    ) -> Servo:
        return await _start_servo(self._core, self._parts, self.read, mode, control, reliable)

    async def move_joints(self, q_rad: ArrayLike, speed_scale: float | None = None) -> _group.GroupState:
        chunk = self._chunk(*self._line(await self.read(_arm.STATE_TIMEOUT_S), q_rad, speed_scale), None, "replace")
        await self._core.control.run_async(chunk.do(), self._core.pulse)
        return await self.read(_arm.STATE_TIMEOUT_S)

    async def follow(
        self,
        chunk: ArrayLike,
        step_s: float,
        basis: Frame | _group.GroupState | None = None,
        preempt: _arm.Preempt = "blend",
    ) -> Action:
        timed = self._chunk(chunk, step_s, basis, preempt)
        return Action(await self._core.control.run_async(timed.submit(), undo=timed.abandon))


class Session(SessionBase):
    async def arm(self, name: str | None = None) -> Arm:
        return Arm(self._core, await self._control.run_async(_part.find_part(self._core, name)))

    async def group(self, *names: str) -> Group:
        return Group(self._core, await self._control.run_async(_group.find_parts(self._core, names)))

    async def camera(self, name: str | None = None, rate_hz: float | None = None) -> Channel[Image]:
        return Channel(await self._control.run_async(_requests.subscribe_camera(self._core, name, rate_hz)))

    async def sensor(self, name: str, rate_hz: float | None = None) -> Channel[Sample]:
        return Channel(await self._control.run_async(_requests.subscribe_sensor(self._core, name, rate_hz)))

    async def channel(self, name: str, rate_hz: float | None = None) -> Channel[Frame]:
        return Channel(await self._control.run_async(_requests.subscribe(self._core, name, rate_hz)))

    async def newest(self, *names: str, timeout: float | None = None) -> Newest:
        channels = [self._core.channels.get(name) or (await self.channel(name))._channel for name in names]
        await asyncio.sleep(0)  # as a read does
        while True:
            frames, silent = gather(channels)
            if not silent:
                return frames
            await Channel(silent).read(timeout)

    async def submit(
        self, action_type: str, params: Mapping[str, Any] | None = None, **options: Unpack[Submission]
    ) -> Action:
        actions = self._core.actions
        return Action(await actions.send_async(actions.compose(action_type, params, options)))

    async def do(
        self, action_type: str, params: Mapping[str, Any] | None = None, **options: Unpack[Submission]
    ) -> None:
        actions = self._core.actions
        await self._control.run_async(actions.do(actions.compose(action_type, params, options)), self._core.pulse)

    async def stop(self) -> None:
        await self._control.run_async(self._core.actions.stop(), self._core.pulse, finish=True)

    async def estop(self) -> None:
        """It holds up the loop until the servos confirm, about a tick, so that no other task can delay it."""
        if work := self._e_stop_servos():
            await self._control.run_async(work, finish=True)

    async def tick(self, count: int = 1) -> int:
        return await self._control.run_async(_requests.tick(self._core, count))

    async def start_episode(self, task: str) -> bool:
        return await self._control.run_async(_requests.mark_episode(self._core, task=task))

    async def end_episode(self, outcome: _requests.Outcome = "success") -> bool:
        return await self._control.run_async(_requests.mark_episode(self._core, outcome=outcome))

    async def call(self, method: str, params: Mapping[str, Any] | None = None) -> dict[str, Any]:
        return await self._control.run_async(_requests.call(self._core, method, plain(params)))

    async def close(self) -> None:
        if not self._control.inherited:
            await self._control.run_async(self._core.close(), finish=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def connect(url: str | None = None, **options: Unpack[Keywords]) -> Session:
    core = Core(Options(url, **options))
    return await core.control.run_async(Session._open(core), undo=core.abandon)
