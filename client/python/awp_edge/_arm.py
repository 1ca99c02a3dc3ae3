"""An arm's state, setpoints and chunks."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._actions import Action
from ._controls import POSE, Control, Vector, check_unit
from ._core import Core
from ._native import Frame, JointState
from ._part import Part
from ._servo import Mode, Servo, lockstep_servo, start_servo

STATE_TIMEOUT_S = 5

Preempt = Literal["replace", "queue", "blend", "reject"]
Space = Literal["joint", "pose"]


class Limit(IntEnum):
    """What holds a joint back, in JointState.limits."""

    NONE = 0
    POSITION = 1
    VELOCITY = 2
    ACCELERATION = 3
    JERK = 4
    TOOL_POSITION = 5
    TOOL_SPEED = 6
    FOLLOWING_ERROR = 7
    TARGET_DISTANCE = 8
    STIFFNESS = 9
    DAMPING = 10
    EFFORT = 11
    EFFORT_RATE = 12
    REACH = 13
    CLEARANCE = 14


def timed_rows(chunk: ArrayLike, width: int, step_s: float) -> tuple[Vector, Vector]:
    rows = np.asarray(chunk, float)
    if rows.ndim != 2 or rows.shape[1] != width:
        raise ValueError(f"a chunk has the shape (steps, {width}), not {rows.shape}")
    if not 0 < step_s < np.inf:
        raise ValueError(f"step_s must be positive and finite, not {step_s}")
    if not np.isfinite(rows).all():
        raise ValueError("the chunk has a number that is not finite")
    return step_s * np.arange(1.0, len(rows) + 1), rows


class ArmBase:
    """What the blocking and asyncio arms share."""

    def __init__(self, core: Core, part: Part) -> None:
        self.id = part.id
        self.schema: dict[str, Any] = part.schema
        """The joints' limits and rest pose, such as `min_rad`, `max_velocity_radps` and `rest_rad`."""
        self.joint_names: tuple[str, ...] = tuple(self.schema["joint_names"])
        self._core, self._part = core, part

    def _move_joints(self, q_rad: ArrayLike, speed_scale: float | None) -> Action:
        params = {"q_rad": np.asarray(q_rad, float)} | ({} if speed_scale is None else {"speed_scale": speed_scale})
        return self._core.actions.compose(self._part.action_type("move_joints"), params, {"embodiment": self.id})

    def _follow(self, chunk: ArrayLike, step_s: float, basis: Frame | None, preempt: Preempt, space: Space) -> Action:
        times_s, rows = timed_rows(chunk, len(POSE if space == "pose" else self.joint_names), step_s)
        params = self._part.chunk_params(times_s, rows) | {"timed_from": "basis" if basis else "start"}
        if space != "joint":
            params["space"] = space
        if space == "pose":
            for row in rows:
                check_unit(row[3:])
        return self._core.actions.compose(
            self._part.action_type("follow_trajectory"),
            params,
            {"embodiment": self.id, "basis": basis, "preempt": preempt},
        )


class Arm(ArmBase):
    """The fast path to an arm, a gripper, a body or a base. Iterating over it reads one state after another."""

    def __init__(self, core: Core, part: Part) -> None:
        super().__init__(core, part)
        self.joints = part.joints
        self.read = part.joints.read
        """Waits for a state that it has not returned before, and gives the newest."""
        self.poll = part.joints.poll

    def __iter__(self) -> Iterator[JointState]:
        return iter(self.joints)

    def servo(self, mode: Mode | None = None, control: Control = "position", reliable: bool = False) -> Servo:
        """Returns when the arm follows setpoints. Send the first within the command watchdog, 200 ms by default.

        `mode` overrides the arm's `stream_mode`, and `control` says what a setpoint is.
        If `reliable`, the servo applies one setpoint in each tick, and the action fails rather than skip one.
        """
        core = self._core
        if core.pulse.lockstep:
            return lockstep_servo(core, [self._part], mode, control, reliable)
        self.read(STATE_TIMEOUT_S)  # the basis
        return core.control.run(start_servo(core, [self._part], mode, control, reliable), core.pulse)

    def move_joints(self, q_rad: ArrayLike, speed_scale: float | None = None) -> JointState:
        """Moves, and returns the state on arrival. Ctrl-C stops the arm."""
        self._core.control.run(self._core.actions.do(self._move_joints(q_rad, speed_scale)), self._core.pulse)
        return self.read(STATE_TIMEOUT_S)

    def follow(
        self,
        chunk: ArrayLike,
        step_s: float,
        basis: Frame | None = None,
        preempt: Preempt = "blend",
        space: Space = "joint",
    ) -> Action:
        """Submits rows of joint positions or of poses, and returns without waiting for them.

        Row i is due (i + 1) * step_s after the capture of basis, and rows already past are dropped.
        Without a basis they are timed from the start of the action.
        """
        return self._core.actions.send(self._follow(chunk, step_s, basis, preempt, space))
