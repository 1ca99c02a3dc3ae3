"""Runs one check with the real lerobot package: lerobot_check.py CHECK PORT AWP_EDGE_BINARY."""

import math
import subprocess
import sys
import time
from dataclasses import dataclass

import draccus
from lerobot.motors import Motor, MotorCalibration, MotorNormMode, SerialMotorsBus
from lerobot.robots import RobotConfig, make_robot_from_config, so_follower
from lerobot.utils.import_utils import register_third_party_plugins

import awp_edge
from awp_edge import features

CHECK, PORT, BINARY = sys.argv[1:]
KEYS = [f"{j}.pos" for j in ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")]
START_DEGREES = dict(zip(KEYS, (10.0, -20.0, 30.0, -40.0, 50.0, 60.0), strict=True))
MIDDLE_DEGREES = dict(zip(KEYS, (50.0, 5.0, -15.0, 25.0, -35.0, 100.0), strict=True))
END_PERCENT = dict(zip(KEYS, (-30.0, 20.0, 10.0, -45.0, 15.0, 5.0), strict=True))
TICK = 0.091  # the largest in any of the units


@dataclass
class Script:
    robot: RobotConfig


def plugin(*flags):
    """Makes the robot as LeRobot's scripts do."""
    register_third_party_plugins()
    return make_robot_from_config(draccus.parse(Script, args=["--robot.type=awp_edge", *flags]).robot)


def direct(use_degrees):
    config = so_follower.SO101FollowerConfig(
        port=PORT, id="follower", use_degrees=use_degrees, disable_torque_on_disconnect=False
    )
    robot = so_follower.SO101Follower(config)
    robot.bus.connect()
    assert robot.is_calibrated
    return robot


def near(observation, pose, ticks=1):
    return all(abs(observation[key] - value) <= ticks * TICK for key, value in pose.items())


def reach(robot, pose):
    deadline = time.monotonic() + 30
    while not near(observation := robot.get_observation(), pose):
        assert time.monotonic() < deadline, {key: observation[key] for key in KEYS}
        assert robot.send_action(pose) == pose
        time.sleep(1 / 30)


def raises(kind, text, call):
    try:
        call()
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no error about {text}")


def conversions():
    from lerobot_robot_awp_edge import _units

    worst = 0
    for low, high, mirrored in ((812, 3201, 0), (758, 3292, 1), (0, 4095, 0)):
        calibration = MotorCalibration(1, mirrored, 0, low, high)
        angle = ((low + high) / 2, 2 * math.pi / 4095, 0)  # as hal/feetech: zero in ticks, scale, zero in radians
        jaw = (high if mirrored else low, (-1 if mirrored else 1) * 1.9198 / (high - low), -0.1745)
        for mode, unit, (zero, scale, zero_rad) in (
            (MotorNormMode.DEGREES, features.DEGREES, angle),
            (MotorNormMode.RANGE_M100_100, _units.range_percent(calibration), angle),
            (MotorNormMode.RANGE_0_100, features.gripper_percent(-0.1745, 1.7453), jaw),
        ):
            bus = SerialMotorsBus(PORT, {"joint": Motor(1, "sts3215", mode)}, {"joint": calibration})
            for ticks in range(4096):
                value = bus._normalize({1: ticks})[1]
                assert abs(unit.from_radians(zero_rad + (ticks - zero) * scale) - value) < 1e-9, (mode, ticks)
                value *= 1.01  # between ticks, and past the ends
                ours = round((unit.to_radians(value) - zero_rad) / scale + zero)
                if ours > 0:  # below zero, LeRobot truncates upwards
                    worst = max(worst, abs(ours - bus._unnormalize({1: value})[1]))
    assert worst <= 1, worst


def pose_directly():
    robot = direct(use_degrees=True)
    reach(robot, START_DEGREES)
    robot.disconnect()


def drive():
    raises(ValueError, "set --robot.id", plugin("--robot.use_degrees=false").connect)
    robot = plugin()
    assert robot.observation_features == dict.fromkeys(KEYS, float) | {"front": (120, 160, 3)}
    with robot:
        first = robot.get_observation()
        assert near(first, START_DEGREES), first
        reach(robot, MIDDLE_DEGREES)
        assert (robot.get_observation()["front"] != first["front"]).any()
        raises(ValueError, "finite", lambda: robot.send_action({"gripper.pos": math.nan}))
        time.sleep(6)  # between episodes, for longer than every watchdog
        reach(robot, {"gripper.pos": 20.0})
        assert near(robot.get_observation(), MIDDLE_DEGREES | {"gripper.pos": 20.0}, ticks=2)

        subprocess.run([BINARY, "estop"], check=True)
        raises(awp_edge.Error, "e-stop", lambda: reach(robot, START_DEGREES))
        subprocess.run([BINARY, "estop", "--release"], check=True)
    with plugin("--robot.id=follower", "--robot.use_degrees=false") as robot:
        reach(robot, END_PERCENT)


def read_directly():
    robot = direct(use_degrees=False)
    assert near(robot.get_observation(), END_PERCENT), robot.get_observation()
    robot.disconnect()


globals()[CHECK]()
