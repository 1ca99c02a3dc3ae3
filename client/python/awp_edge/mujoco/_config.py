"""The configuration under which awp-edge serves a model."""

import itertools
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from . import _urdf
from ._robots import Robot

Table = dict[str, Any]

# Simulated time waits for a slow machine, so only a simulator that is gone or stuck should break a link.
TIMEOUT_S = 10
_PICTURE = 320, 240


def _id(name: str, fallback: str) -> str:
    return re.sub("[^a-z0-9_]", "_", name.lower()).lstrip("_0123456789")[:32] or fallback


def _arm(model: mujoco.MjModel, data: mujoco.MjData, robot: Robot, rate_hz: float) -> Table:
    ranges = np.where(model.jnt_limited[robot.joints, None], model.jnt_range[robot.joints], [-np.inf, np.inf])
    table: Table = {
        "joints": robot.names[: robot.arm_joints],
        "rest": robot.measure(data)[0].clip(*ranges.T)[: robot.arm_joints].tolist(),
        "stream_mode": "track",
        "options": {
            "simulated": True,
            "clock": "controller",
            "rate_hz": rate_hz,
            "timeout_ms": 1000 * TIMEOUT_S,
            "takes": [robot.takes],
            "measures_effort": True,
        },
    }
    if fingers := robot.names[robot.arm_joints :]:
        table["gripper"] = {"joints": fingers}
    return table | ({"kind": "body"} if robot.wrist is None else {"tip": _urdf.tip(model, robot.wrist)})


def _camera(model: mujoco.MjModel, index: int) -> Table:
    width, height = model.cam_resolution[index].tolist() if model.cam_resolution[index].max() > 1 else _PICTURE
    return {"id": _id(model.camera(index).name, f"camera_{index}"), "width": width, "height": height}


def _sensor(model: mujoco.MjModel, index: int, rate_hz: float) -> Table:
    name, shape = _id(model.sensor(index).name, f"sensor_{index}"), [int(model.sensor_dim[index])]
    return {"id": name, "dtype": "float64", "shape": shape, "rate_hz": rate_hz}


def _overlay(ours: Any, theirs: Any) -> Any:
    """Tables merge by key, and lists of tables by position."""
    if isinstance(ours, dict) and isinstance(theirs, Mapping):
        return ours | {key: _overlay(ours.get(key), value) for key, value in theirs.items()}
    if isinstance(ours, list) and isinstance(theirs, list) and all(isinstance(one, dict) for one in ours):
        return [_overlay(*pair) for pair in itertools.zip_longest(ours, theirs)]
    return ours if theirs is None else theirs


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return str(value) if isinstance(value, float) and not math.isfinite(value) else json.dumps(value)


def write(
    folder: Path, model: mujoco.MjModel, data: mujoco.MjData, robots: list[Robot], rate_hz: float, settings: Table
) -> Table:
    """Writes robot.toml and the URDF files. Each list of devices starts with the model's, in its order."""
    devices = {
        "arm": [_arm(model, data, robot, rate_hz) for robot in robots],
        "camera": [_camera(model, i) for i in range(model.ncam)],
        "sensor": [_sensor(model, i, rate_hz) for i in range(model.nsensor)],
    }
    for number, (robot, table) in enumerate(zip(robots, devices["arm"], strict=True), 1):
        table["urdf"] = f"arm_{number:02}.urdf"
        (folder / table["urdf"]).write_text(_urdf.describe(model, robot))
    for number, table in enumerate(itertools.chain(*devices.values())):
        table["driver"] = "link"
        table.setdefault("options", {})["name"] = f"/{folder.name}.{number}"
    config: Table = _overlay({"name": "mujoco"} | devices, settings)
    lines = []
    for key, value in sorted(config.items(), key=lambda item: item[0] in devices):
        if key not in devices:
            lines.append(f"{_toml(key)} = {_toml(value)}")
            continue
        for table in value:
            lines += ["", f"[[{key}]]", *(f"{_toml(name)} = {_toml(item)}" for name, item in table.items())]
    (folder / "robot.toml").write_text("\n".join(lines) + "\n")
    return config
