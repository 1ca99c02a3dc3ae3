"""The names and units under which LeRobot sees a robot's joints, in a dataset and through the plugin alike."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ._options import FULL_STATE_MODALITY, find

__all__ = [
    "DEGREES",
    "METRES",
    "SO101_GRIPPER_RAD",
    "Joint",
    "Unit",
    "cameras",
    "gripper_percent",
    "joints",
    "readings",
]

SO101_GRIPPER_RAD = (-0.1745, 1.7453)
"""Its limits in the URDF, closed and open."""


@dataclass(frozen=True)
class Unit:
    """radians = zero_rad + value * step_rad, for a value from low to high."""

    step_rad: float
    zero_rad: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    def clamp(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def from_radians(self, radians: float) -> float:
        return self.clamp((radians - self.zero_rad) / self.step_rad)

    def to_radians(self, value: float) -> float:
        return self.zero_rad + self.clamp(value) * self.step_rad


DEGREES = Unit(math.pi / 180)
METRES = Unit(1.0)


def gripper_percent(closed_rad: float, open_rad: float) -> Unit:
    """The driver has already applied the gripper's calibration."""
    return Unit((open_rad - closed_rad) / 100, closed_rad, 0.0, 100.0)


@dataclass(frozen=True)
class Joint:
    embodiment: str
    channel: str
    """The embodiment's joints_full."""
    index: int
    name: str
    unit: Unit


def joints(
    manifest: dict[str, Any],
    embodiments: Collection[str] | None = None,
    gripper_range_rad: tuple[float, float] = SO101_GRIPPER_RAD,
) -> dict[str, Joint]:
    """By `<joint>.pos`, or `<arm>_<joint>.pos` for an arm and its gripper if they share a joint's name with another.

    The default is every embodiment but a base, which takes no positions.
    The range is for an arm's own joint whose name ends in "gripper". A separate gripper declares its range.
    """
    for name in embodiments or ():
        find(manifest["embodiments"], "embodiment", name)
    found = [
        Joint(body["id"], channel["id"], index, name, _unit(channel["schema"], index, gripper_range_rad))
        for body in manifest["embodiments"]
        for channel in manifest["observation_channels"]
        if channel["id"] in body["channels"] and channel["modality"] == FULL_STATE_MODALITY
        for index, name in enumerate(channel["schema"]["joint_names"])
        if (body["id"] in embodiments if embodiments else body["kind"] != "mobile_base")
    ]
    owners, owner = {}, ""
    for body in manifest["embodiments"]:  # a gripper follows its arm
        owners[body["id"]] = owner = owner if body["kind"] == "gripper" else body["id"]
    uses = Counter(joint.name for joint in found)
    shared = {owners[joint.embodiment] for joint in found if uses[joint.name] > 1}
    prefixes = {name: f"{owner}_" for name, owner in owners.items() if owner in shared}
    return {f"{prefixes.get(joint.embodiment, '')}{joint.name}.pos": joint for joint in found}


def readings(sensor: str, shape: Collection[int]) -> list[str]:
    """The names of a sensor's numbers, in the array's order."""
    return [f"{sensor}.{i}" for i in range(math.prod(shape))]


def _unit(schema: dict[str, Any], index: int, gripper_range_rad: tuple[float, float]) -> Unit:
    name = schema["joint_names"][index]
    if "closed_rad" in schema:
        return gripper_percent(schema["closed_rad"][index], schema["open_rad"][index])
    if name in schema["prismatic_joints"]:
        return METRES
    return gripper_percent(*gripper_range_rad) if name.endswith("gripper") else DEGREES


def cameras(manifest: dict[str, Any]) -> dict[str, tuple[int, int, int]]:
    """The shape of each colour camera's pictures."""
    return {
        channel["id"]: (channel["schema"]["height"], channel["schema"]["width"], 3)
        for channel in manifest["observation_channels"]
        if channel["modality"] == "image/raw" and channel["schema"]["encoding"] == "rgb8"
    }
