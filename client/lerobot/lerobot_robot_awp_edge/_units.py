"""The one unit that needs LeRobot's calibration. awp_edge.features has the others."""

import math

from lerobot.motors import MotorCalibration

from awp_edge.features import Unit

_RADIANS_PER_TICK = 2 * math.pi / 4095  # LeRobot's own figure, and the driver's


def range_percent(calibration: MotorCalibration) -> Unit:
    """-100 to 100 over the calibrated range, whose middle is the driver's zero."""
    step_rad = (calibration.range_max - calibration.range_min) / 200 * _RADIANS_PER_TICK
    return Unit(-step_rad if calibration.drive_mode else step_rad, 0.0, -100.0, 100.0)
