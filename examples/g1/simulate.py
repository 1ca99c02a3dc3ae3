"""Runs a legged robot in MuJoCo in real time, as the controller and the IMU of robot.toml.

The robot hangs still, as from a gantry, until a policy first takes command.
"""

import argparse
import contextlib
import math
import time

import mujoco
import numpy as np
from numpy.typing import NDArray

from awp_edge.link import Controller, FullCommand, Sensor

Vector = NDArray[np.float64]

STEP_S = 0.002
OWN_DAMPING_NMS_PER_RAD = 2


class Robot:
    """A scene whose first joint is free, with a motor on each of the others."""

    def __init__(self, scene: str) -> None:
        self.model = mujoco.MjModel.from_xml_path(scene)
        self.model.opt.timestep = STEP_S
        self.data = data = mujoco.MjData(self.model)
        self.joint_names = [self.model.joint(i).name for i in range(1, self.model.njnt)]
        self.position, self.velocity, self.effort = data.qpos[7:], data.qvel[6:], data.qfrc_actuator[6:]

    def imu(self) -> Vector:
        return np.concatenate([self.data.qpos[[4, 5, 6, 3]], self.data.qvel[3:6]])

    def distance_m(self) -> float:
        return math.hypot(*self.data.qpos[:2])

    def step(self, torque: Vector) -> None:
        self.data.ctrl = torque
        mujoco.mj_step(self.model, self.data)

    def obey(self, c: FullCommand | None) -> None:
        if c is None:
            self.step(-OWN_DAMPING_NMS_PER_RAD * self.velocity)
        else:
            self.step(c.stiffness * (c.position - self.position) + c.damping * (c.velocity - self.velocity) + c.effort)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene")
    parser.add_argument("--link", default="/awp-edge.legs")
    parser.add_argument("--imu", default="/awp-edge.imu")
    parser.add_argument("--timeout", type=float, default=0.25, help="seconds of silence that break the links")
    parser.add_argument("--trace", type=argparse.FileType("w", 1), help="a CSV file with a row for each command")
    args = parser.parse_args()

    robot = Robot(args.scene)
    with (
        Controller(args.link, robot.joint_names, timeout=args.timeout, takes=["impedance"]) as link,
        Sensor(args.imu, timeout=args.timeout) as imu,
        contextlib.suppress(KeyboardInterrupt),
    ):
        told, hanging, due = "", True, time.monotonic()
        while True:
            time.sleep(max(0.0, due - time.monotonic()))
            imu.write(robot.imu())
            command = link.exchange_full(robot.position, robot.velocity, robot.effort, wait=STEP_S / 2)
            stiff = command is not None and command.stiffness.any()
            hanging = hanging and not (command and command.in_command and stiff)
            # Python is not always on time. The steps that it missed have the same command, as in a motor's own loop.
            for _ in range(1 + int((time.monotonic() - due) / STEP_S)):
                due += STEP_S
                if not hanging:
                    robot.obey(command)
            if command and args.trace:
                gains = command.stiffness.max(), command.damping.min()
                print(command.time_ns, robot.data.time, *robot.data.qpos[:3], *gains, sep=",", file=args.trace)
            if (news := link.why if command is None else "driven" if stiff else "damping") != told:
                print(f"{robot.data.time:.2f} s, {robot.distance_m():.2f} m: {(told := news)}", flush=True)


if __name__ == "__main__":
    main()
