"""Several embodiments as one arm."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import awp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._actions import Action
from ._arm import STATE_TIMEOUT_S, Preempt, timed_rows
from ._controls import Control, Vector, as_vector, bounds
from ._core import Core
from ._errors import Refused
from ._native import Frame, JointState
from ._part import Part, find_part
from ._servo import Mode, Servo, lockstep_servo, start_servo

# Only the world knows how fast a chunk moves a tool, so one that it finds too fast is sent again, slower.
_SLOWER, _MOST_TRIES = 1.5, 10
_DEFAULT_SPEED_SCALE = 0.5
_MOVE_STEPS, _SHORTEST_MOVE_S = 64, 0.05
# The peak velocity, acceleration and jerk of a minimum-jerk move of length 1 in 1 s.
_PEAKS = {"max_velocity_radps": 1.875, "max_acceleration_radps2": 5.774, "max_jerk_radps3": 60.0}


def _joined(field: str) -> Any:
    def join(self: "GroupState") -> NDArray[Any] | None:
        vectors = [getattr(part, field) for part in self.parts]
        return None if any(vector is None for vector in vectors) else np.concatenate(vectors)

    return property(join)


def _of_any(flag: str) -> Any:
    return property(lambda self: any(getattr(part, flag) for part in self.parts))


class GroupState:
    """The newest state of each part, with JointState's vectors joined. A flag is set if any part's is."""

    def __init__(self, names: tuple[str, ...], parts: tuple[JointState, ...]) -> None:
        self.names, self.parts = names, parts
        self.oldest = min(parts, key=lambda part: part.ts_mono_ns)
        """The part that dates it, and so the basis for an action."""
        self.ts_mono_ns, self.tick = self.oldest.ts_mono_ns, self.oldest.tick

    @property
    def age_s(self) -> float:
        return self.oldest.age_s

    q_rad: Vector = _joined("q_rad")
    dq_radps: Vector = _joined("dq_radps")
    requested_rad: Vector = _joined("requested_rad")
    applied_rad: Vector = _joined("applied_rad")
    effort: Vector | None = _joined("effort")
    limits: NDArray[np.uint8] | None = _joined("limits")
    e_stopped: bool = _of_any("e_stopped")
    faulted: bool = _of_any("faulted")
    active: bool = _of_any("active")
    moving: bool = _of_any("moving")
    clamped: bool = _of_any("clamped")
    damped: bool = _of_any("damped")


async def find_parts(core: Core, names: Sequence[str]) -> list[Part]:
    if not names or len(set(names)) < len(names):
        raise ValueError(f"a group names one embodiment or more, each once, not {names}")
    return [await find_part(core, name) for name in names]


class GroupBase:
    """What the blocking and asyncio groups share."""

    def __init__(self, core: Core, parts: list[Part]) -> None:
        self.ids = tuple(part.id for part in parts)
        self.joint_names = tuple(f"{part.id}/{name}" for part in parts for name in part.schema["joint_names"])
        keys = ("min_rad", "max_rad", "rest_rad", "max_following_error_rad", *_PEAKS)
        self.schema: dict[str, Any] = {key: [value for part in parts for value in part.schema[key]] for key in keys}
        """The parts' limits and rest poses, joined."""
        self.schema["joint_names"] = list(self.joint_names)
        self._core, self._parts = core, parts
        self._unread: dict[int, JointState] = {}

    def poll(self) -> GroupState | None:
        """Is read() without the wait."""
        for i, part in enumerate(self._parts):
            if state := part.joints.poll():
                self._unread[i] = state
        if len(self._unread) < len(self._parts):
            return None
        return GroupState(self.joint_names, tuple(self._unread.pop(i) for i in range(len(self._parts))))

    def _awaited(self) -> int:
        return next(i for i in range(len(self._parts)) if i not in self._unread)

    def _line(self, start: GroupState, q_rad: ArrayLike, speed_scale: float | None) -> tuple[Vector, float]:
        """A move as a chunk and its step, so that all parts keep to one line in joint space."""
        scale = _DEFAULT_SPEED_SCALE if speed_scale is None else speed_scale
        if not 0 < scale <= 1:
            raise ValueError(f"speed_scale is above 0 and at most 1, not {scale}")
        way = as_vector(q_rad, self.joint_names, "target") - start.applied_rad
        v, a, j = (peak * np.max(np.abs(way) / bounds(self.schema, key)) for key, peak in _PEAKS.items())
        duration_s = max(_SHORTEST_MOVE_S, v / scale, a ** (1 / 2), j ** (1 / 3))
        u = np.arange(1, _MOVE_STEPS + 1) / _MOVE_STEPS
        return start.applied_rad + np.outer(u**3 * (10 - 15 * u + 6 * u**2), way), duration_s / _MOVE_STEPS

    def _chunk(self, chunk: ArrayLike, step_s: float, basis: Frame | GroupState | None, preempt: Preempt) -> "_Chunk":
        times_s, rows = timed_rows(chunk, len(self.joint_names), step_s)
        speeds = np.abs(np.diff(rows, axis=0)) / step_s / bounds(self.schema, "max_velocity_radps")
        frame = basis.oldest if isinstance(basis, GroupState) else basis
        return _Chunk(self._core, self._parts, times_s, rows, frame, preempt, float(speeds.max(initial=1)))


class _Chunk:
    """A group's chunk, which all parts time from one basis and slow by one factor."""

    def __init__(
        self,
        core: Core,
        parts: list[Part],
        times_s: Vector,
        rows: Vector,
        basis: Frame | None,
        preempt: Preempt,
        slowed: float,
    ) -> None:
        pulse = core.pulse
        self._core, self._parts, self._preempt, self._slowed = core, parts, preempt, slowed
        self._last_stop = core.actions._last_stop
        self._basis_ns = basis.ts_mono_ns if basis else pulse.basis_ns
        self._timed = bool(basis) or (pulse.basis_ns >= 0 and preempt != "queue" and not pulse.lockstep)
        now_ns = pulse.basis_ns if pulse.lockstep else time.monotonic_ns() + pulse.offset_ns
        self._age_s = max(0, now_ns - self._basis_ns) / 1e9 if self._timed else 0
        self._ahead_s, self._rows = times_s - (self._age_s if basis else 0), rows
        self.action = self._compose()

    def _compose(self) -> Action:
        times_s = self._age_s + np.where(self._ahead_s > 0, self._slowed, 1) * self._ahead_s
        widths = np.cumsum([len(part.schema["joint_names"]) for part in self._parts])
        timing = {"timed_from": "basis" if self._timed else "start"}
        requests = [
            (part.id, part.action_type("follow_trajectory"), part.chunk_params(times_s, rows) | timing)
            for part, rows in zip(self._parts, np.split(self._rows, widths[:-1], axis=1), strict=True)
        ]
        action = self._core.actions.compose_together(requests, {"preempt": self._preempt})
        for own in action._parts:  # a later try is the same decision as the first
            own._request["basis"], own._last_stop = None if self._basis_ns < 0 else self._basis_ns, self._last_stop
        return action

    async def submit(self) -> Action:
        for _ in range(0 if self._core.pulse.lockstep else _MOST_TRIES - 1):  # lockstep admits one in a tick
            try:
                return await self._core.actions.submit(self.action)
            except Refused as refusal:
                if refusal.code != awp.ErrorCode.ENVELOPE_EXCEEDED or "keep step" not in str(refusal):
                    raise
            await self._core.actions.cancel([self.action])
            self._slowed *= _SLOWER
            self.action = self._compose()
        return await self._core.actions.submit(self.action)

    async def do(self) -> None:
        await self._core.actions.finish(await self.submit())

    def abandon(self) -> None:
        self.action._abandon()


class Group(GroupBase):
    """Has an Arm's methods, with one vector for all parts. When one part stops short, all stop."""

    def read(self, timeout: float | None = None) -> GroupState:
        """Waits until every part has a state that it has not returned before, and gives the newest."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while not (state := self.poll()):
            i = self._awaited()
            self._unread[i] = self._parts[i].joints.read(deadline and max(0, deadline - time.monotonic()))
        return state

    def __iter__(self) -> Iterator[GroupState]:
        while True:
            yield self.read()

    def servo(self, mode: Mode | None = None, control: Control = "position", reliable: bool = False) -> Servo:
        """With poses or twists, a gripper's share of the vector is its position."""
        core = self._core
        if core.pulse.lockstep:
            return lockstep_servo(core, self._parts, mode, control, reliable)
        self.read(STATE_TIMEOUT_S)  # the basis
        return core.control.run(start_servo(core, self._parts, mode, control, reliable), core.pulse)

    def move_joints(self, q_rad: ArrayLike, speed_scale: float | None = None) -> GroupState:
        """All joints start and arrive together."""
        chunk = self._chunk(*self._line(self.read(STATE_TIMEOUT_S), q_rad, speed_scale), None, "replace")
        self._core.control.run(chunk.do(), self._core.pulse)
        return self.read(STATE_TIMEOUT_S)

    def follow(
        self, chunk: ArrayLike, step_s: float, basis: Frame | GroupState | None = None, preempt: Preempt = "blend"
    ) -> Action:
        """A chunk that is too fast for one part is slowed for all."""
        timed = self._chunk(chunk, step_s, basis, preempt)
        return self._core.control.run(timed.submit(), undo=timed.abandon)
