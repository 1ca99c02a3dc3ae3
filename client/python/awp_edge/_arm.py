"""An arm's state, setpoints and chunks."""

import asyncio
import base64
import time
from collections.abc import Iterator
from typing import Any, Literal, Self

import awp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._actions import Action
from ._channel import Channel
from ._core import Core
from ._errors import Stopped
from ._native import Error, Frame, JointState, Sender
from ._options import SETPOINT_MODALITY, STATE_MODALITY, find
from ._requests import subscribe
from ._streams import ShmStream

STATE_TIMEOUT_S = 5

Preempt = Literal["replace", "queue", "blend", "reject"]
Mode = Literal["settle", "track"]


class Servo(Sender):
    """A streaming action that follows joint positions. Leaving its `with` block stops the arm."""

    def __init__(self, core: Core, action: Action, channel: str, names: tuple[str, ...]) -> None:
        super().__init__(core.pulse, names)
        self.action = action
        self.binding = core.binding_of(channel)
        self.dropped = 0
        """Setpoints not sent because a connection was down. The world's watchdog ends the action if that lasts."""
        self._core, self._channel_id = core, core.protocol.channels[channel]

    def stop(self) -> None:
        """Returns with the arm at rest."""
        self.action.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._core.control.inherited:
            self.stop()

    def _send_bytes(self, payload: bytes) -> None:
        """The base class calls it when it has no shared memory to write to."""
        core, action = self._core, self.action
        if action._error and not action._withdrawn:
            raise action._error.with_traceback(None)
        if action._withdrawn or action._ended:
            raise Stopped("the servo stream was stopped; call servo() to move again")
        if core.ended:
            raise core.ended.with_traceback(None)
        core.pulse.seen = True
        self.seq += 1
        # Over shm, an action follows only the slot that existed when it began.
        if self.binding == "shm" or core.attaching:
            self.dropped += 1
            return
        now_ns = max(0, time.monotonic_ns() + core.pulse.offset_ns)
        frame = awp.Frame(self._channel_id, self.seq, now_ns, payload, keyframe=True)
        core.control.post(core.queue_setpoint, frame)


class ArmBase:
    """What the blocking and asyncio arms share."""

    def __init__(self, core: Core, embodiment: dict[str, Any], joints: Channel[JointState]) -> None:
        self.id: str = embodiment["id"]
        self.schema: dict[str, Any] = joints.declared["schema"]
        """The joints' limits and rest pose, such as `min_rad`, `max_velocity_radps` and `rest_rad`."""
        self.joint_names: tuple[str, ...] = tuple(self.schema["joint_names"])
        self._core, self._embodiment = core, embodiment

    def _move_joints(self, q_rad: ArrayLike, speed_scale: float | None) -> Action:
        params = {"q_rad": np.asarray(q_rad, float)} | ({} if speed_scale is None else {"speed_scale": speed_scale})
        return self._core.actions.compose("move_joints", params, {"embodiment": self.id})

    def _follow(self, chunk: ArrayLike, step_s: float, basis: Frame | None, preempt: Preempt) -> Action:
        rows = np.asarray(chunk, float)
        if rows.ndim != 2 or rows.shape[1] != len(self.joint_names):
            raise ValueError(f"a chunk has the shape (steps, {len(self.joint_names)}), not {rows.shape}")
        if not 0 < step_s < np.inf:
            raise ValueError(f"step_s must be positive and finite, not {step_s}")
        if not np.isfinite(rows).all():
            raise ValueError("the chunk has a number that is not finite")
        params = self._encode_chunk(step_s * np.arange(1, len(rows) + 1), rows)
        params["timed_from"] = "basis" if basis else "start"
        return self._core.actions.compose(
            "follow_trajectory", params, {"embodiment": self.id, "basis": basis, "preempt": preempt}
        )

    def _encode_chunk(self, times_s: NDArray[Any], rows: NDArray[np.float64]) -> dict[str, Any]:
        declared = find(self._core.manifest["action_schemas"], "action type", "follow_trajectory", key="type")
        if "packed" in declared["params_schema"].get("properties", ()):
            return {"packed": base64.b64encode(np.column_stack((times_s, rows)).astype("<f8").tobytes()).decode()}
        return {"points": [{"t_s": t_s, "positions_rad": row} for t_s, row in zip(times_s, rows, strict=True)]}

    def _streaming_type(self) -> tuple[str, str]:
        manifest = self._core.manifest
        packed = [
            entry["id"] for entry in manifest.get("command_channels", []) if entry["modality"] == SETPOINT_MODALITY
        ]
        for schema in manifest["action_schemas"]:
            if schema["type"] in self._embodiment["action_types"] and schema.get("command_channel") in packed:
                return schema["type"], schema["command_channel"]
        raise Error(f"{self.id} takes no setpoints in {manifest['time_models'][0]} mode; send chunks")

    async def _start_servo(self, mode: Mode | None) -> Servo:
        core = self._core
        action_type, channel = self._streaming_type()
        await core.until(lambda: not (core.attaching or core.link.lost))
        params = {"control": "position"} | ({"mode": mode} if mode else {})
        action = core.actions.compose(action_type, params, {"embodiment": self.id})
        servo = Servo(core, action, channel, self.joint_names)
        if core.options.binding not in (None, servo.binding):
            raise Error(f"the world does not carry channel {channel} on {core.options.binding}")
        topic = core.stream.commands.get(channel) if isinstance(core.stream, ShmStream) else None
        await core.actions.submit(action)
        try:
            await core.actions.wait_until(lambda: action._status.get("state") == "executing" or action._ended)
        except asyncio.CancelledError:
            core.actions.abandon(action)
            raise
        if action._ended or action._withdrawn:
            raise action._error or Stopped("the servo stream was stopped as it began")
        # A channel's seq rises for the whole session. The action before has ended, so its seq is final.
        servo.seq = core.servos[channel].seq if channel in core.servos else 0
        core.servos[channel], servo._topic = servo, topic
        action._on_halt = lambda: setattr(servo, "_topic", None)
        return servo


async def find_arm(core: Core, name: str | None) -> tuple[dict[str, Any], Channel[JointState]]:
    states = [entry["id"] for entry in core.manifest["observation_channels"] if entry["modality"] == STATE_MODALITY]
    arms = []
    for embodiment in core.manifest["embodiments"]:
        readable = core.options.observer or embodiment["id"] in core.protocol.embodiments
        for channel in set(states) & set(embodiment["channels"]):
            arms.append(embodiment["id"])
            if readable and name in (None, embodiment["id"]):
                return embodiment, await subscribe(core, channel, None)
    raise core.ended or Error(f"this session binds no arm{f' {name!r}' if name else ''}; the world's arms are {arms}")


class Arm(ArmBase):
    """The fast path to an arm. Iterating over it reads one state after another."""

    def __init__(self, core: Core, embodiment: dict[str, Any], joints: Channel[JointState]) -> None:
        super().__init__(core, embodiment, joints)
        self.joints = joints
        self.read = joints.read
        """Waits for a state that it has not returned before, and gives the newest."""
        self.poll = joints.poll

    def __iter__(self) -> Iterator[JointState]:
        return iter(self.joints)

    def servo(self, mode: Mode | None = None) -> Servo:
        """Returns when the arm follows setpoints. Send the first within the command watchdog, 200 ms by default.

        `mode` overrides the arm's `stream_mode`.
        """
        self._streaming_type()
        self.read(STATE_TIMEOUT_S)  # the basis
        return self._core.control.run(self._start_servo(mode), self._core.pulse)

    def move_joints(self, q_rad: ArrayLike, speed_scale: float | None = None) -> JointState:
        """Moves, and returns the state on arrival. Ctrl-C stops the arm."""
        self._core.control.run(self._core.actions.do(self._move_joints(q_rad, speed_scale)), self._core.pulse)
        return self.read(STATE_TIMEOUT_S)

    def follow(self, chunk: ArrayLike, step_s: float, basis: Frame | None = None, preempt: Preempt = "blend") -> Action:
        """Submits rows of joint positions, and returns without waiting for them.

        Row i is due (i + 1) * step_s after the capture of basis, and rows already past are dropped.
        Without a basis they are timed from the start of the action.
        """
        return self._core.actions.send(self._follow(chunk, step_s, basis, preempt))
