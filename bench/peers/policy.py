"""The whole loop: a policy that answers each state of a running world with a setpoint.

It takes the state directory, and then orders of "spin|wake TICKS". It answers each with two replies in the form
of bench/peers_end.go. Both count from the servo's wake-up for the tick that read the state, so its lateness comes on
top: until the setpoint is sent, and until the driver's write of it has returned. A tick that the policy missed counts
with the next it saw.
"""

import os
import sys
import time
from collections import deque

import numpy as np
from end import reply

import awp_edge

PERIOD_NS = 1_000_000


def run(robot: awp_edge.Session, arm: awp_edge.Arm, servo: awp_edge.Servo, ticks: int) -> tuple[list[int], list[int]]:
    origin_ns = min(-robot.now_ns() + time.monotonic_ns() for _ in range(100))
    state = arm.read()
    rest, target = state.q_rad.copy(), state.q_rad.copy()
    until_sent: list[int] = []
    until_written: list[int] = []
    unwritten: deque[tuple[int, int]] = deque()
    while len(until_written) < ticks:
        previous_ns, state = state.ts_mono_ns, arm.read()
        np.subtract(rest, state.q_rad, out=target)
        target *= 0.5
        target += rest
        servo.send(target)
        sent_ns = time.monotonic_ns() - origin_ns
        for missed in range(max(round((state.ts_mono_ns - previous_ns) / PERIOD_NS), 1)):
            read_ns = state.ts_mono_ns - missed * PERIOD_NS
            until_sent.append(sent_ns - read_ns)
            unwritten.append((servo.seq, read_ns))
        while unwritten[0][0] <= state.setpoint_seq:  # the servo stamps a state as sent once it has written
            assert state.ts_send_ns is not None
            until_written.append(state.ts_send_ns - unwritten.popleft()[1])
    return until_sent, until_written


def main() -> None:
    for variable in ("AWP_URL", "AWP_TOKEN"):  # never drive a robot that the environment names
        os.environ.pop(variable, None)
    with awp_edge.connect(state_dir=sys.argv[1], binding="shm") as robot:
        arm = robot.arm()
        for order in sys.stdin:
            waiting, ticks = order.split()
            arm.joints.spin_s = 0.01 * (waiting == "spin")
            with arm.servo() as servo:
                cpu_ns = time.process_time_ns()
                measures = run(robot, arm, servo, int(ticks))
                cpu_ns = time.process_time_ns() - cpu_ns
            for samples in measures:
                reply(cpu_ns, samples)


if __name__ == "__main__":
    main()
