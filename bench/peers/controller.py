"""A linked controller of the built-in arm, with ideal drives, that waits in each cycle for its command.

It takes the link's name. It answers each line of its input with a reply in the form of bench/peers_end.go, which has
three times for each command since the last: when its state was sent, when its tick began, and when it came.
"""

import contextlib
import os
import select
import sys
import time

import numpy as np
from end import reply

from awp_edge.link import Controller

PERIOD_NS = 1_000_000
WAIT_S = 0.0007
PRIORITY = 60
NAMES = "shoulder_yaw shoulder_pitch upper_arm_roll elbow forearm_roll wrist_pitch wrist_roll finger"


def main() -> None:
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    position, velocity = np.array([0, -0.4, 0, 1.8, 0, 1.74, 0, 0.04]), np.zeros(8)
    times: list[int] = []
    tick_ns = sensed_ns = 0
    with Controller(sys.argv[1], NAMES.split(), timeout=60) as link:
        while True:
            if select.select([sys.stdin], [], [], -time.monotonic_ns() % PERIOD_NS / 1e9)[0]:
                if not sys.stdin.readline():
                    return
                reply(0, times)
                times.clear()
                continue
            began_ns = time.monotonic_ns()
            command = link.exchange(position, velocity, wait=WAIT_S)
            came_ns = time.monotonic_ns()
            sensed_ns = sensed_ns or began_ns  # a late command counts from the first cycle that went without
            if command is None:
                sensed_ns = 0
            elif command.time_ns != tick_ns:
                position, velocity, _, tick_ns = command
                times += sensed_ns, tick_ns, came_ns
                sensed_ns = 0


if __name__ == "__main__":
    main()
