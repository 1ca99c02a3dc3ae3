"""LeRobot's Robot, on a session with awp-edge."""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lerobot.robots import Robot, RobotConfig
from lerobot.utils.errors import DeviceAlreadyConnectedError, DeviceNotConnectedError

import awp_edge
from awp_edge.features import DEGREES, SO101_GRIPPER_RAD, Unit, gripper_percent

from ._units import range_percent

_STATE_TIMEOUT_S = 2.0
_FIRST_PICTURE_TIMEOUT_S = 10.0
# LeRobot's scripts fall silent between episodes and while a policy thinks. Only these ends are no error.
_PAUSES = ("watchdog", "connection_lost")


@RobotConfig.register_subclass("awp_edge")
@dataclass
class AwpEdgeConfig(RobotConfig):
    # Both default to the instance on this machine. A remote one's token is $AWP_TOKEN.
    url: str | None = None
    state_dir: Path | None = None
    # False gives -100 to 100, as older checkpoints expect, and needs the calibration file of --robot.id.
    use_degrees: bool = True
    # The gripper's limits in the URDF, closed and open.
    gripper_range_rad: tuple[float, float] = SO101_GRIPPER_RAD
    # False trails the actions, and never passes the latest.
    track: bool = True


class _Camera:
    """Gives the newest picture without waiting for the next, and never a stale one."""

    def __init__(self, channel: awp_edge.Channel[awp_edge.Image]) -> None:
        self._channel = channel
        self._stale_after_s: float = channel.declared["stale_after_ms"] / 1000
        self._newest = channel.read(_FIRST_PICTURE_TIMEOUT_S)

    def pixels(self) -> Any:
        self._newest = self._channel.poll() or self._newest
        if self._newest.age_s > self._stale_after_s:
            self._newest = self._channel.read(self._stale_after_s)
        return self._newest.pixels.copy()  # LeRobot queues pictures, and writes to them


@dataclass
class _Connection:
    session: awp_edge.Session
    arm: awp_edge.Arm
    cameras: dict[str, _Camera]
    servo: awp_edge.Servo | None = None


class AwpEdge(Robot):
    config_class = AwpEdgeConfig
    name = "so_follower"  # so that its datasets and calibration files are those of the arm without awp-edge
    supports_position_hold = True

    def __init__(self, config: AwpEdgeConfig) -> None:
        self._connection: _Connection | None = None
        super().__init__(config)
        self.config = config
        self._target_rad: dict[str, float] = {}

    @cached_property
    def _channels(self) -> dict[str, Any]:
        """LeRobot asks for the features before it connects."""
        with awp_edge.connect(self.config.url, state_dir=self.config.state_dir, observer=True) as session:
            return {channel["id"]: channel for channel in session.manifest["observation_channels"]}

    @cached_property
    def _units(self) -> dict[str, Unit]:
        return {f"{joint}.pos": self._unit_of(joint) for joint in self._channels["joints"]["schema"]["joint_names"]}

    def _unit_of(self, joint: str) -> Unit:
        if joint.endswith("gripper"):
            return gripper_percent(*self.config.gripper_range_rad)
        if self.config.use_degrees:
            return DEGREES
        if joint not in self.calibration:
            raise ValueError(
                f"use_degrees=false needs the range of {joint} from {self.calibration_fpath}: "
                "set --robot.id to the lerobot_id in robot.toml"
            )
        return range_percent(self.calibration[joint])

    @cached_property
    def cameras(self) -> dict[str, tuple[int, int, int]]:
        """The shape of each camera's pictures."""
        return {
            name: (channel["schema"]["height"], channel["schema"]["width"], 3)
            for name, channel in self._channels.items()
            if channel["modality"] == "image/raw"
        }

    @property
    def action_features(self) -> dict[str, Any]:
        return dict.fromkeys(self._units, float)

    @property
    def observation_features(self) -> dict[str, Any]:
        return self.action_features | self.cameras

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
        _ = self._units  # a missing calibration fails before the arm is taken
        with ExitStack() as on_failure:
            session = on_failure.enter_context(
                awp_edge.connect(self.config.url, state_dir=self.config.state_dir, name="lerobot")
            )
            cameras = {name: _Camera(session.camera(name)) for name in self.cameras}
            self._connection = _Connection(session, session.arm(), cameras)
            on_failure.pop_all()

    def _connected(self) -> _Connection:
        if not self._connection:
            raise DeviceNotConnectedError(f"{self} is not connected")
        return self._connection

    def get_observation(self) -> dict[str, Any]:
        connection = self._connected()
        state = connection.arm.read(_STATE_TIMEOUT_S)
        if state.faulted:
            raise awp_edge.Error("the arm has a fault, so its position is unknown; `awp-edge status` names it")
        joints = zip(self._units.items(), state.q_rad.tolist(), strict=True)
        observation: dict[str, Any] = {key: unit.from_radians(radians) for (key, unit), radians in joints}
        return observation | {name: camera.pixels() for name, camera in connection.cameras.items()}

    def send_action(self, action: dict[str, Any]) -> dict[str, Any]:
        """Sets the target, which awp-edge follows within its limits. A joint left out keeps its last."""
        connection = self._connected()
        values = {key: float(value) for key, value in action.items() if key.endswith(".pos")}
        if values.keys() - self._units.keys() or not all(map(math.isfinite, values.values())):
            raise ValueError(f"an action has finite values for {list(self._units)}, not {values}")
        wanted_rad = {key: self._units[key].to_radians(value) for key, value in values.items()}
        try:
            self._send(connection, wanted_rad)
        except awp_edge.ActionFailed as ending:
            connection.servo = None
            if ending.reason not in _PAUSES:
                raise
            self._send(connection, wanted_rad)
        return {key: self._units[key].clamp(value) for key, value in values.items()}

    def _send(self, connection: _Connection, wanted_rad: dict[str, float]) -> None:
        if not connection.servo:
            held_rad = connection.arm.read(_STATE_TIMEOUT_S).applied_rad.tolist()
            self._target_rad = dict(zip(self._units, held_rad, strict=True))
            connection.servo = connection.arm.servo("track" if self.config.track else "settle")
        self._target_rad |= wanted_rad
        connection.servo.send(list(self._target_rad.values()))

    def disconnect(self) -> None:
        """The arm stops, and goes on holding."""
        session, self._connection = self._connected().session, None
        session.close()
