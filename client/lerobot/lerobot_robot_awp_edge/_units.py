"""Between awp-edge's radians and LeRobot's units."""

import math
from dataclasses import dataclass

from lerobot.motors import MotorCalibration

_RADIANS_PER_TICK = 2 * math.pi / 4095  # LeRobot's own figure, and the driver's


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


def gripper_percent(closed_rad: float, open_rad: float) -> Unit:
    """The driver has already applied the gripper's calibration."""
    return Unit((open_rad - closed_rad) / 100, closed_rad, 0.0, 100.0)


def range_percent(calibration: MotorCalibration) -> Unit:
    """-100 to 100 over the calibrated range, whose middle is the driver's zero."""
    step_rad = (calibration.range_max - calibration.range_min) / 200 * _RADIANS_PER_TICK
    return Unit(-step_rad if calibration.drive_mode else step_rad, 0.0, -100.0, 100.0)
