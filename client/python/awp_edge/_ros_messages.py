"""Frames as ROS 2 messages in CDR, which both Foxglove and Rerun draw."""

import json
import struct
from collections.abc import Sequence
from typing import Any, Self

from ._options import FULL_STATE_MODALITY, SETPOINT_MODALITY, STATE_MODALITY

_STATE_VECTORS_OFFSET = 72

_FIELDS = {
    "builtin_interfaces/Time": "int32 sec, uint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp, string frame_id",
    "sensor_msgs/Image": (
        "std_msgs/Header header, uint32 height, uint32 width, string encoding, uint8 is_bigendian, "
        "uint32 step, uint8[] data"
    ),
    "sensor_msgs/CompressedImage": "std_msgs/Header header, string format, uint8[] data",
    "sensor_msgs/JointState": (
        "std_msgs/Header header, string[] name, float64[] position, float64[] velocity, float64[] effort"
    ),
    "tf2_msgs/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "geometry_msgs/TransformStamped": (
        "std_msgs/Header header, string child_frame_id, geometry_msgs/Transform transform"
    ),
    "geometry_msgs/Transform": "geometry_msgs/Vector3 translation, geometry_msgs/Quaternion rotation",
    "geometry_msgs/Vector3": "float64 x, float64 y, float64 z",
    "geometry_msgs/Quaternion": "float64 x, float64 y, float64 z, float64 w",
}


def definition(name: str) -> str:
    """A type's ros2msg schema: its fields, and then those of each type that it uses."""
    types = [name]
    for known in types:
        used = (field.split()[0].removesuffix("[]") for field in _FIELDS[known].split(", "))
        types.extend(other for other in used if other in _FIELDS and other not in types)
    sections = [("" if each == name else f"MSG: {each}\n") + _FIELDS[each].replace(", ", "\n") for each in types]
    return f"\n{'=' * 80}\n".join(sections) + "\n"


class _Cdr:
    def __init__(self) -> None:
        self._body = bytearray()

    def numbers(self, code: str, *values: float) -> Self:
        if values:
            self._body += bytes(-len(self._body) % struct.calcsize(code))
            self._body += struct.pack(f"<{len(values)}{code}", *values)
        return self

    def octets(self, data: bytes) -> Self:
        self.numbers("I", len(data))._body += data
        return self

    def text(self, text: str) -> Self:
        return self.octets(text.encode() + b"\0")

    def header(self, time_ns: int, frame: str) -> Self:
        return self.numbers("I", *divmod(time_ns, 10**9)).text(frame)

    def finish(self) -> bytes:
        return b"\0\1\0\0" + self._body  # little-endian CDR


def _joint_state(schema: dict[str, Any], time_ns: int, *vectors: Sequence[float]) -> bytes:
    """The vectors are the positions, the velocities and the efforts."""
    message = _Cdr().header(time_ns, schema.get("frame", "")).numbers("I", len(schema["joint_names"]))
    for name in schema["joint_names"]:
        message.text(name)
    for vector in vectors:
        message.numbers("I", len(vector)).numbers("d", *vector)
    return message.finish()


def convert(channel: dict[str, Any], time_ns: int, payload: bytes) -> tuple[str, bytes] | None:
    """Gives the message's type and bytes, or None for a channel that has no such message."""
    modality, schema = channel["modality"], channel.get("schema") or {}
    joints, message = len(schema.get("joint_names", ())), _Cdr()
    if modality == "image/raw":
        message.header(time_ns, channel["id"]).numbers("I", schema["height"], schema["width"]).text(schema["encoding"])
        message.numbers("B", 0).numbers("I", len(payload) // schema["height"]).octets(payload)
        return "sensor_msgs/Image", message.finish()
    if modality == "image/jpeg":
        return "sensor_msgs/CompressedImage", message.header(time_ns, channel["id"]).text("jpeg").octets(
            payload
        ).finish()
    if modality in (STATE_MODALITY, FULL_STATE_MODALITY):
        measured = struct.unpack_from(f"<{2 * joints}d", payload, _STATE_VECTORS_OFFSET)
        effort = struct.unpack(f"<{joints}d", payload[-9 * joints : -joints]) if schema.get("measures_effort") else ()
        return "sensor_msgs/JointState", _joint_state(schema, time_ns, measured[:joints], measured[joints:], effort)
    if modality == SETPOINT_MODALITY:
        values = struct.unpack(f"<{2 * joints if len(payload) > 8 * joints else joints}d", payload)
        return "sensor_msgs/JointState", _joint_state(schema, time_ns, values[:joints], values[joints:], ())
    if channel["id"] == "awp.tf":
        transforms = json.loads(payload)["transforms"]
        message.numbers("I", len(transforms))
        for each in transforms:
            message.header(time_ns, each["parent"]).text(each["frame"]).numbers("d", *each["p_m"], *each["q"])
        return "tf2_msgs/TFMessage", message.finish()
    return None
