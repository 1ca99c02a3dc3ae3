"""Frames as ROS 2 messages in CDR, which both Foxglove and Rerun draw. `awp-edge record` writes the same."""

import json
import math
import struct
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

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
    "std_msgs/MultiArrayLayout": "std_msgs/MultiArrayDimension[] dim, uint32 data_offset",
    "std_msgs/MultiArrayDimension": "string label, uint32 size, uint32 stride",
    "awp_edge/JointCommand": (
        "std_msgs/Header header, float64[] requested, float64[] applied, uint8[] limit, "
        "uint32 status, uint64 setpoint_seq, float64 lag_s"
    ),
} | {
    f"std_msgs/{kind}{bits}MultiArray": f"std_msgs/MultiArrayLayout layout, {kind.lower()}{bits}[] data"
    for kind in ("Int", "UInt", "Float")
    for bits in (8, 16, 32, 64)
}


def joints_topic(channel: str) -> str:
    return "/" + channel.replace("joints_full", "joints", 1)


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
            self.aligned(struct.calcsize(code), struct.pack(f"<{len(values)}{code}", *values))
        return self

    def aligned(self, size: int, data: bytes) -> Self:
        self._body += bytes(-len(self._body) % size) + data
        return self

    def vectors(self, *vectors: Sequence[float]) -> Self:
        for vector in vectors:
            self.numbers("I", len(vector)).numbers("d", *vector)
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


class _Reader:
    """Reads a message's fields in order."""

    def __init__(self, message: bytes) -> None:
        self._body, self._offset = memoryview(message)[4:], 0

    def take(self, count: int, size: int = 1) -> memoryview:
        start = self._offset + -self._offset % size
        self._offset = start + count * size
        return self._body[start : self._offset]

    def count(self) -> int:
        return int.from_bytes(self.take(1, 4), "little")

    def sequence(self, size: int = 1) -> memoryview:
        return self.take(self.count(), size)

    def floats(self) -> Sequence[float]:
        return np.frombuffer(self.sequence(8)).tolist()  # type: ignore[no-any-return]

    def after_header(self) -> Self:
        self.take(2, 4)
        self.sequence()
        return self


def positions(joint_state: bytes) -> Sequence[float]:
    reader = _Reader(joint_state).after_header()
    for _ in range(reader.count()):
        reader.sequence()
    return reader.floats()


def command(joint_command: bytes) -> dict[str, Sequence[float]]:
    reader = _Reader(joint_command).after_header()
    return {"requested": reader.floats(), "applied": reader.floats()}


def compressed(image: bytes) -> memoryview:
    reader = _Reader(image).after_header()
    reader.sequence()
    return reader.sequence()


def array(multi_array: bytes, dtype: str) -> memoryview:
    reader = _Reader(multi_array)
    for _ in range(reader.count()):
        reader.sequence()
        reader.take(2, 4)
    reader.count()
    return reader.sequence(np.dtype(dtype).itemsize)


def _joint_state(schema: dict[str, Any], time_ns: int, *vectors: Sequence[float]) -> bytes:
    message = _Cdr().header(time_ns, schema.get("frame", "")).numbers("I", len(schema["joint_names"]))
    for name in schema["joint_names"]:
        message.text(name)
    return message.vectors(*vectors).finish()


def _full_state(schema: dict[str, Any], time_ns: int, payload: bytes) -> list[tuple[str, str, bytes]]:
    n = len(schema["joint_names"])
    status, seq, *values, limits = struct.unpack(f"<4xIQ56x{5 * n + 1}d{n}s", payload)
    position, velocity, applied, requested = (values[i * n : (i + 1) * n] for i in range(4))
    lag_s, *effort = values[4 * n :]
    measured = _joint_state(schema, time_ns, position, velocity, effort if schema["measures_effort"] else ())
    asked = _Cdr().header(time_ns, schema["frame"]).vectors(requested, applied).octets(limits)
    asked.numbers("I", status).numbers("Q", seq).numbers("d", lag_s)
    return [("", "sensor_msgs/JointState", measured), ("/command", "awp_edge/JointCommand", asked.finish())]


def multi_array_type(dtype: str) -> str:
    element = {"bool": "uint8", "float16": "uint16"}.get(dtype, dtype)
    return f"{element.title().replace('Ui', 'UI')}MultiArray"


def _multi_array(schema: dict[str, Any], payload: bytes) -> tuple[str, str, bytes]:
    samples = np.frombuffer(payload, schema["dtype"]).reshape(-1, *schema["shape"][1:])
    message = _Cdr().numbers("I", samples.ndim)
    for axis, length in enumerate(samples.shape):
        message.text("").numbers("I", length, math.prod(samples.shape[axis:]))
    message.numbers("I", 0, samples.size).aligned(samples.itemsize, payload)
    return "", f"std_msgs/{multi_array_type(schema['dtype'])}", message.finish()


def transforms(time_ns: int, poses: Sequence[dict[str, Any]]) -> bytes:
    message = _Cdr().numbers("I", len(poses))
    for each in poses:
        message.header(time_ns, each["parent"]).text(each["frame"]).numbers("d", *each["p_m"], *each["q"])
    return message.finish()


def convert(channel: dict[str, Any], time_ns: int, payload: bytes) -> list[tuple[str, str, bytes]]:
    """Gives each message's suffix to the channel's topic, its type and its bytes. Some channels have none."""
    modality, schema = channel["modality"], channel.get("schema") or {}
    joints, message, frame = len(schema.get("joint_names", ())), _Cdr(), schema.get("frame", channel["id"])
    if modality == "image/raw":
        message.header(time_ns, frame).numbers("I", schema["height"], schema["width"])
        message.text(schema["encoding"].replace("depth32f", "32FC1"))
        message.numbers("B", 0).numbers("I", len(payload) // schema["height"]).octets(payload)
        return [("", "sensor_msgs/Image", message.finish())]
    if modality == "image/jpeg":
        return [
            ("", "sensor_msgs/CompressedImage", message.header(time_ns, frame).text("jpeg").octets(payload).finish())
        ]
    if modality == STATE_MODALITY:
        values = struct.unpack_from(f"<{2 * joints}d", payload, _STATE_VECTORS_OFFSET)
        return [("", "sensor_msgs/JointState", _joint_state(schema, time_ns, values[:joints], values[joints:], ()))]
    if modality == FULL_STATE_MODALITY:
        return _full_state(schema, time_ns, payload)
    if modality == SETPOINT_MODALITY:
        values = struct.unpack(f"<{2 * joints if len(payload) > 8 * joints else joints}d", payload)
        return [("", "sensor_msgs/JointState", _joint_state(schema, time_ns, values[:joints], values[joints:], ()))]
    if "dtype" in schema:
        return [_multi_array(schema, payload)]
    if channel["id"] == "awp.tf":
        return [("", "tf2_msgs/TFMessage", transforms(time_ns, json.loads(payload)["transforms"]))]
    return []
