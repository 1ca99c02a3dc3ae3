"""Answers each state at once, on one CPU. Its arguments are that CPU, and how many seconds a read spins."""

import os
import sys

import awp_edge

with awp_edge.connect(binding="shm") as robot:
    arm = robot.arm()
    arm.joints.spin_s = float(sys.argv[2])
    with arm.servo() as servo:
        os.sched_setaffinity(0, {int(sys.argv[1])})
        for state in arm:
            servo.send(state.applied_rad)
