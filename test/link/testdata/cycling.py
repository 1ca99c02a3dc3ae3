"""What cycling.c does, in Python."""

import sys
import time

from awp_edge.link import Controller

names = "shoulder_yaw shoulder_pitch upper_arm_roll elbow forearm_roll wrist_pitch wrist_roll finger"
position, velocity, last = [0, -0.4, 0, 1.8, 0, 1.74, 0, 0.04], [0] * 8, 0
period, wait = int(sys.argv[2]), int(sys.argv[3])
with Controller(sys.argv[1], names.split(), timeout=60) as link:
    while True:
        time.sleep(-time.monotonic_ns() % period / 1e9)
        began = time.monotonic_ns()
        command = link.exchange(position, velocity, wait=wait / 1e9)
        if command and command.time_ns != last:
            position, velocity, _, last = command
            print(began, last, position[0], flush=True)
