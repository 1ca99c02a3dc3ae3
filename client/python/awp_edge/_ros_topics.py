"""A session's channels as ROS 2 topics."""

import array
import threading
import time
from collections.abc import Callable
from typing import Any

import std_msgs.msg
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image, JointState, PointCloud2, PointField

from . import _ros_messages
from ._channel import is_sensor
from ._errors import Closed
from ._options import FULL_STATE_MODALITY
from ._session import Session

_STAMPED_DEPTH = 5

_Convert = Callable[[Any, int], Any]  # from a frame and its ROS time to a message, or to its CDR


def embodiments_with_joints(manifest: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each one's id, with the channel of its state."""
    return {
        embodiment["id"]: channel
        for embodiment in manifest["embodiments"]
        for channel in manifest["observation_channels"]
        if channel["id"] in embodiment["channels"] and channel["modality"] == FULL_STATE_MODALITY
    }


def _header(declared: dict[str, Any], time_ns: int) -> Any:
    header = std_msgs.msg.Header(frame_id=declared["schema"].get("frame", declared["id"]))
    header.stamp.sec, header.stamp.nanosec = divmod(time_ns, 10**9)
    return header


def _serialized(declared: dict[str, Any]) -> _Convert:
    return lambda frame, time_ns: _ros_messages.convert(declared, time_ns, frame.data.tobytes())[0][2]


def _camera_info(declared: dict[str, Any]) -> _Convert:
    schema = declared["schema"]
    fx, fy, cx, cy = (float(schema["intrinsics"][key]) for key in ("fx_px", "fy_px", "cx_px", "cy_px"))
    distortion = [float(term) for term in schema["intrinsics"].get("distortion", ())]
    return lambda _, time_ns: CameraInfo(
        header=_header(declared, time_ns),
        height=schema["height"],
        width=schema["width"],
        distortion_model="rational_polynomial" if len(distortion) > 5 else "plumb_bob",
        d=distortion + [0.0] * (5 - len(distortion)),
        k=[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
        r=[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        p=[fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
    )


def _points(declared: dict[str, Any]) -> _Convert:
    fields = [PointField(name=axis, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, axis in enumerate("xyz")]
    return lambda sample, time_ns: PointCloud2(
        header=_header(declared, time_ns),
        height=1,
        width=len(sample.array),
        fields=fields,
        point_step=12,
        row_step=sample.array.nbytes,
        data=array.array("B", sample.data.tobytes()),
    )


class Topics:
    """Each channel has a thread, which ends with the session."""

    def __init__(self, node: Any, robot: Session, state_rate_hz: float) -> None:
        self._node, self._robot = node, robot
        for name, declared in embodiments_with_joints(robot.manifest).items():
            state = JointState, _serialized(declared)
            self._relay(declared, {"joint_states": state, f"{name}/joint_states": state}, 1 / state_rate_hz)
        for declared in robot.manifest["observation_channels"]:
            name = declared["id"]
            if declared["modality"] == "image/raw":
                topics = {f"{name}/image_raw": (Image, _serialized(declared))}
                if "intrinsics" in declared["schema"]:
                    topics[f"{name}/camera_info"] = CameraInfo, _camera_info(declared)
                self._relay(declared, topics)
            elif declared["modality"] == "pointcloud/xyz32":
                self._relay(declared, {f"{name}/points": (PointCloud2, _points(declared))})
            elif is_sensor(declared):
                kind = getattr(std_msgs.msg, _ros_messages.multi_array_type(declared["schema"]["dtype"]))
                self._relay(declared, {f"{name}/data": (kind, _serialized(declared))})
            elif name == "awp.tf":
                self._relay_transforms(declared)

    def _relay_transforms(self, declared: dict[str, Any]) -> None:
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            self._node.get_logger().warning("no transforms are published, because tf2_msgs is not installed")
            return
        self._relay(declared, {"/tf": (TFMessage, _serialized(declared))})
        fixed = [
            {"frame": name, "parent": frame["parent"]} | frame["transform"]
            for name, frame in self._robot.frame_tree.items()
            if frame.get("parent") and "transform" in frame and not frame.get("dynamic")
        ]
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        message = _ros_messages.transforms(self._node.get_clock().now().nanoseconds, fixed)
        self._node.create_publisher(TFMessage, "/tf_static", latched).publish(message)

    def _relay(self, declared: dict[str, Any], topics: dict[str, tuple[Any, _Convert]], pause_s: float = 0) -> None:
        node, channel = self._node, self._robot.channel(declared["id"])
        outlets = [(node.create_publisher(kind, name, _STAMPED_DEPTH), made) for name, (kind, made) in topics.items()]

        def relay() -> None:
            try:
                for frame in channel:
                    captured_ns = node.get_clock().now().nanoseconds - round(frame.age_s * 1e9)
                    for publisher, convert in outlets:
                        if publisher.get_subscription_count():
                            publisher.publish(convert(frame, captured_ns))
                    time.sleep(pause_s and pause_s - time.monotonic() % pause_s)
            except Closed:
                return

        threading.Thread(target=relay, name=declared["id"]).start()
