"""A Gymnasium environment over any instance. It needs the extra `awp-edge[gym]`."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from ._arm import STATE_TIMEOUT_S
from ._channel import COLOURS, Channel, is_sensor
from ._controls import as_vector
from ._errors import ActionFailed
from ._native import Error, Image
from ._options import FULL_STATE_MODALITY, Keywords
from ._servo import Mode, Servo
from ._session import connect

__all__ = ["Env"]

Observation = dict[str, NDArray[Any]]

_TICK_S = 0.02  # of lockstep
_FRAME_TIMEOUT_S = 30
# A learner falls silent while it trains, and asks for too much. Only these ends of a stream are no error.
_HARMLESS = ("watchdog", "connection_lost", "envelope")


def _space_of(channel: dict[str, Any]) -> spaces.Box | None:
    schema = channel.get("schema") or {}
    if channel["modality"] == "image/raw" and schema.get("encoding") in COLOURS:
        return spaces.Box(0, 255, (schema["height"], schema["width"], COLOURS[schema["encoding"]]), np.uint8)
    if not is_sensor(channel) or channel["modality"] == "pointcloud/xyz32":  # whose length varies
        return None
    dtype = np.dtype(schema["dtype"])
    if dtype.kind in "iu":
        return spaces.Box(np.iinfo(dtype).min, np.iinfo(dtype).max, schema["shape"], dtype.type)
    low, high = (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)
    return spaces.Box(low, high, schema["shape"], dtype.type)


def _positioned(manifest: dict[str, Any]) -> list[str]:
    """Every embodiment that takes positions, which a base does not."""
    channels = {
        channel["id"]
        for channel in manifest["observation_channels"]
        if channel["modality"] == FULL_STATE_MODALITY
        and any(control["name"] == "position" for control in channel["schema"]["controls"])
    }
    return [body["id"] for body in manifest["embodiments"] if channels.intersection(body["channels"])]


class Env(gymnasium.Env[Observation, NDArray[np.float64]]):
    """An action is a position for each joint. An observation has `q_rad`, `dq_radps`, and each camera and sensor."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        url: str | None = None,
        *,
        step_s: float = 0.04,
        channels: Sequence[str] | None = None,
        mode: Mode | None = None,
        reward: Callable[[Observation], tuple[float, bool]] = lambda _: (0.0, False),
        render_mode: str | None = None,
        **options: Unpack[Keywords],
    ) -> None:
        """Reward gives a step's reward, and whether the episode has ended. The options are those of connect()."""
        looking: Keywords = {**options, "observer": True, "embodiments": None, "admin": (), "subscribe": ()}
        with connect(url, **looking) as observer:
            manifest = observer.manifest
        self._lockstep, self._resets = manifest["time_models"][0] == "lockstep", bool(manifest.get("initial_states"))
        self._ticks = round(step_s / _TICK_S)
        if not step_s > 0 or (self._lockstep and not np.isclose(self._ticks * _TICK_S, step_s)):
            raise ValueError(f"step_s must be positive, and in lockstep a multiple of {_TICK_S}, not {step_s}")
        offered = {entry["id"]: box for entry in manifest["observation_channels"] if (box := _space_of(entry))}
        if unknown := set(channels or ()) - offered.keys():
            raise Error(f"the world has no camera or sensor {unknown.pop()!r}; it has {list(offered)}")
        boxes = offered if channels is None else {name: offered[name] for name in channels}
        names = options["embodiments"] = options.get("embodiments") or _positioned(manifest)
        options["admin"] = [*options.get("admin", ()), *["reset"] * self._resets]

        self.robot = connect(url, **options)
        """The session, as for marking episodes."""
        try:
            self._group = self.robot.group(*names)
            self._channels: dict[str, Channel[Any]] = {name: self.robot.channel(name) for name in boxes}
            self._newest = {name: channel.read(_FRAME_TIMEOUT_S) for name, channel in self._channels.items()}
            pictures = [name for name, frame in self._newest.items() if isinstance(frame, Image)]
            if render_mode not in (None, *["rgb_array"][: len(pictures)]):
                raise ValueError('the one render_mode is "rgb_array", which needs a camera')
        except BaseException:
            self.robot.close()
            raise
        self.metadata = {"render_modes": ["rgb_array"][: len(pictures)], "render_fps": 1 / step_s}
        self.render_mode, self._pictures = render_mode, pictures
        self.joint_names = self._group.joint_names
        low, high = (np.array(self._group.schema[key], float) for key in ("min_rad", "max_rad"))
        low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        self.action_space = spaces.Box(low, high, dtype=np.float64)
        # What is measured may lie beyond the limits.
        joints = {key: spaces.Box(-np.inf, np.inf, low.shape, np.float64) for key in ("q_rad", "dq_radps")}
        self.observation_space: spaces.Space[Any] = spaces.Dict({**joints, **boxes})
        self._step_s, self._mode, self._reward = step_s, mode, reward
        self._servo: Servo | None = None
        self._due = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Resets a simulation. A real robot stops, and moves only to a pose that the option `q_rad` names."""
        super().reset(seed=seed)
        if self.spec and not self._lockstep:
            self.spec = dataclasses.replace(self.spec, nondeterministic=True)
        self._servo = None
        self.robot.stop()
        if self._resets:
            self.robot.call("world.reset", {"seed": int(self.np_random.integers(2**31))} if self._lockstep else {})
        if (pose := (options or {}).get("q_rad")) is not None:
            if self._lockstep:
                raise ValueError("in lockstep an episode starts at the rest pose")
            self._group.move_joints(pose)
        if self._lockstep:
            self.robot.tick()  # which waits for the frames
        else:
            since_ns = self.robot.now_ns()
            for name, channel in self._channels.items():
                while self._newest[name].ts_mono_ns < since_ns:
                    self._newest[name] = channel.read(_FRAME_TIMEOUT_S)
            while self._group.read(STATE_TIMEOUT_S).ts_mono_ns < since_ns:
                pass
        return self._observe()

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """An e-stop, or any other stop that the learner did not cause by silence or a refused target, is an error."""
        target = as_vector(action, self.joint_names, "action")
        try:
            self._send(target)
        except ActionFailed as ending:
            if ending.reason not in _HARMLESS:
                raise
            self._servo = None
            self._send(target)
        if self._lockstep:
            self.robot.tick(self._ticks)
        else:
            now = time.monotonic()
            self._due = (self._due if now < self._due + self._step_s else now) + self._step_s
            time.sleep(self._due - now)
        observation, info = self._observe()
        reward, terminated = self._reward(observation)
        return observation, float(reward), bool(terminated), False, info

    def _send(self, target: NDArray[np.float64]) -> None:
        self._servo = self._servo or self._group.servo(self._mode)
        self._servo.send(target)

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        observation = {}
        for name, channel in self._channels.items():
            frame = channel.poll() or self._newest[name]
            if not self._lockstep and frame.age_s * 1000 > channel.declared["stale_after_ms"]:
                frame = channel.read(_FRAME_TIMEOUT_S)
            self._newest[name] = frame
            observation[name] = (frame.pixels if isinstance(frame, Image) else frame.array).copy()
        state = self._group.read(STATE_TIMEOUT_S)
        if state.faulted:
            raise Error("the robot has a fault, so its position is unknown; `awp-edge status` names it")
        observation |= {"q_rad": state.q_rad, "dq_radps": state.dq_radps}
        return observation, {"applied_rad": state.applied_rad, "clamped": state.clamped}

    def render(self) -> Any:
        """The first camera's picture in the last observation."""
        return self._newest[self._pictures[0]].pixels.copy() if self.render_mode else None

    def close(self) -> None:
        self.robot.close()


gymnasium.register("AwpEdge-v0", "awp_edge.gym:Env")
