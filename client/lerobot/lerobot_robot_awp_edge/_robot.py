"""LeRobot's Robot, with the features that awp-edge's manifest gives."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from lerobot.robots import Robot, RobotConfig
from lerobot.utils.errors import DeviceAlreadyConnectedError, DeviceNotConnectedError
from numpy.typing import ArrayLike

import awp_edge
from awp_edge import features

from ._connection import Connection
from ._units import range_percent


@RobotConfig.register_subclass("awp_edge")
@dataclass
class AwpEdgeConfig(RobotConfig):
    # Both default to the instance on this machine. A remote one's token is $AWP_TOKEN.
    url: str | None = None
    state_dir: Path | None = None
    # By default all but a mobile base.
    embodiments: list[str] | None = None
    # Their numbers follow the joints in observation.state.
    sensors: list[str] = field(default_factory=list)
    # How far a target may be from the measured position, in the features' units: one for all, or by joint.
    max_relative_target: float | dict[str, float] | None = None
    # False gives -100 to 100, as older checkpoints expect, and needs the calibration file of --robot.id.
    use_degrees: bool = True
    # The limits in the URDF, closed and open, of a gripper that is one of an arm's joints.
    gripper_range_rad: tuple[float, float] = features.SO101_GRIPPER_RAD
    # False trails the actions, and never passes the latest.
    track: bool = True
    # Asks for the right to reset a simulation, which one session has at a time.
    may_reset: bool = False


class AwpEdge(Robot):
    config_class = AwpEdgeConfig
    name = "so_follower"  # so that its datasets and calibration files are those of the arm without awp-edge
    supports_position_hold = True

    def __init__(self, config: AwpEdgeConfig) -> None:
        self._connection: Connection | None = None
        super().__init__(config)
        self.config = config

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        """LeRobot asks for the features before it connects."""
        with awp_edge.connect(self.config.url, state_dir=self.config.state_dir, observer=True) as session:
            return session.manifest

    @cached_property
    def _joints(self) -> dict[str, features.Joint]:
        return features.joints(self._manifest, self.config.embodiments, self.config.gripper_range_rad)

    @cached_property
    def _units(self) -> dict[str, features.Unit]:
        return {key: self._unit_of(joint) for key, joint in self._joints.items()}

    def _unit_of(self, joint: features.Joint) -> features.Unit:
        if self.config.use_degrees or joint.unit != features.DEGREES:
            return joint.unit
        if sum(other.name == joint.name for other in self._joints.values()) > 1:
            raise ValueError("use_degrees=false reads one calibration file, so it serves one arm")
        if joint.name not in self.calibration:
            raise ValueError(
                f"use_degrees=false needs the range of {joint.name} from {self.calibration_fpath}: "
                "set --robot.id to the lerobot_id in robot.toml"
            )
        return range_percent(self.calibration[joint.name])

    @cached_property
    def _reach(self) -> dict[str, float]:
        given, names = self.config.max_relative_target, [key.removesuffix(".pos") for key in self._units]
        reach = given if isinstance(given, dict) else dict.fromkeys(names, math.inf if given is None else given)
        if reach.keys() != set(names) or not all(value > 0 for value in reach.values()):
            raise ValueError(f"max_relative_target is one positive number, or one for each of {names}")
        return {f"{name}.pos": reach[name] for name in names}

    @cached_property
    def _readings(self) -> dict[str, list[str]]:
        schemas = {channel["id"]: channel.get("schema") or {} for channel in self._manifest["observation_channels"]}
        shapes = {name: schema["shape"] for name, schema in schemas.items() if "dtype" in schema}
        if unknown := set(self.config.sensors) - shapes.keys():
            raise ValueError(f"the robot has no sensor {unknown.pop()!r}; it has {list(shapes)}")
        return {name: features.readings(name, shapes[name]) for name in self.config.sensors}

    @cached_property
    def cameras(self) -> dict[str, tuple[int, int, int]]:
        """The shape of each camera's pictures."""
        return features.cameras(self._manifest)

    @property
    def action_features(self) -> dict[str, Any]:
        return dict.fromkeys(self._units, float)

    @property
    def observation_features(self) -> dict[str, Any]:
        readings = {key: float for keys in self._readings.values() for key in keys}
        return self.action_features | readings | self.cameras

    @property
    def bus(self) -> NoReturn:
        raise AttributeError(
            "awp-edge owns the motors' bus. For names use robot.action_features, for positions get_observation() and "
            "send_action(), for velocity and effort robot.session.channel('joints_full').read(), and for settings "
            "robot.toml. To read or write a register, stop awp-edge and use --robot.type=so101_follower."
        )

    @property
    def session(self) -> awp_edge.Session:
        """For all that LeRobot has no word for."""
        return self._connected().session

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    @property
    def is_calibrated(self) -> bool:
        """awp-edge does not serve an arm that disagrees with its calibration."""
        return True

    def calibrate(self) -> None:
        raise RuntimeError("stop awp-edge, and calibrate with --robot.type=so101_follower")

    def configure(self) -> None:
        """All settings are in robot.toml."""

    def connect(self, calibrate: bool = True) -> None:
        if self._connection:
            raise DeviceAlreadyConnectedError(f"{self} is already connected")
        _ = self._reach, self._readings  # a bad setting fails before the robot is taken
        config, ids = self.config, list(dict.fromkeys(joint.embodiment for joint in self._joints.values()))
        admin = ["reset"] if config.may_reset else []
        with ExitStack() as on_failure:
            session = on_failure.enter_context(
                awp_edge.connect(config.url, state_dir=config.state_dir, name="lerobot", embodiments=ids, admin=admin)
            )
            self._connection = Connection(session, ids, [*self.cameras, *self._readings], config.track)
            on_failure.pop_all()

    def _connected(self) -> Connection:
        if not self._connection:
            raise DeviceNotConnectedError(f"{self} is not connected")
        return self._connection

    def _positions(self, state: awp_edge.GroupState) -> dict[str, float]:
        joints = zip(self._units.items(), state.q_rad.tolist(), strict=True)
        return {key: unit.from_radians(radians) for (key, unit), radians in joints}

    def get_observation(self) -> dict[str, Any]:
        connection = self._connected()
        arrays = {name: source.array() for name, source in connection.sources.items()}
        connection.observed = connection.read()
        observation: dict[str, Any] = self._positions(connection.observed)
        for name, keys in self._readings.items():
            observation.update(zip(keys, arrays.pop(name).astype(float).ravel().tolist(), strict=True))
        return observation | arrays

    def _within_reach(self, values: dict[str, float], present: dict[str, float]) -> dict[str, float]:
        return {
            key: self._units[key].clamp(min(max(value, present[key] - reach), present[key] + reach))
            for key, value in values.items()
            for reach in [self._reach[key]]
        }

    def send_action(self, action: dict[str, Any]) -> dict[str, Any]:
        """Sets the target, which awp-edge follows within its limits. A joint left out keeps its last."""
        connection = self._connected()
        values = {key: float(value) for key, value in action.items() if key.endswith(".pos")}
        if values.keys() - self._units.keys() or not all(map(math.isfinite, values.values())):
            raise ValueError(f"an action has finite values for {list(self._units)}, not {values}")
        state = connection.observed if self.config.max_relative_target is None else connection.read()
        sent = self._within_reach(values, self._positions(state))
        units = enumerate(self._units.items())
        connection.stream({i: unit.to_radians(sent[key]) for i, (key, unit) in units if key in sent})
        return sent

    def send_chunk(self, chunk: ArrayLike, fps: float) -> awp_edge.Action:
        """Hands the servo a policy's answer to the last observation: a row of action_features for each step.

        It returns at once. Rows that passed during inference are dropped, and the rest blends into the running chunk.
        max_relative_target bounds the first row from the observation, and each further row from the one before.
        """
        connection, rows = self._connected(), np.asarray(chunk, float)
        if rows.ndim != 2 or rows.shape[1] != len(self._units) or not np.isfinite(rows).all() or not fps > 0:
            raise ValueError(f"a chunk has a positive fps, and rows of finite values for {list(self._units)}")
        sent, rows_rad = self._positions(connection.observed), []
        for row in rows.tolist():
            sent = self._within_reach(dict(zip(self._units, row, strict=True)), sent)
            rows_rad.append([unit.to_radians(sent[key]) for key, unit in self._units.items()])
        return connection.follow(np.array(rows_rad), 1 / fps)

    def reset_world(self) -> None:
        """Resets a simulation, with may_reset. The next observation shows the new state."""
        self._connected().reset()

    def disconnect(self) -> None:
        """The robot stops, and goes on holding."""
        session, self._connection = self._connected().session, None
        session.close()
