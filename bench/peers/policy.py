"""The whole loop: a policy that answers each state of a running world with a setpoint.

It takes the state directory, and then orders of "spin|wake TICKS". It answers each with a reply in the form of
bench/peers_end.go, which has three times for each state: its own, when its setpoint was sent, and that of the first
state which showed that setpoint, or a later one, as taken.
"""

import os
import sys
import time
from collections import deque

import numpy as np
from end import reply

import awp_edge


def run(robot: awp_edge.Session, arm: awp_edge.Arm, servo: awp_edge.Servo, ticks: int) -> list[int]:
    origin_ns = min(-robot.now_ns() + time.monotonic_ns() for _ in range(100))
    state = arm.read()
    rest, target = state.q_rad.copy(), state.q_rad.copy()
    times: list[int] = []
    untaken: deque[tuple[int, int, int]] = deque()
    while len(times) < 3 * ticks:
        state = arm.read()
        np.subtract(rest, state.q_rad, out=target)
        target *= 0.5
        target += rest
        servo.send(target)
        sent_ns, read_ns = time.monotonic_ns(), origin_ns + state.ts_mono_ns
        untaken.append((servo.seq, read_ns, sent_ns))
        while untaken[0][0] <= state.setpoint_seq:
            times += *untaken.popleft()[1:], read_ns
    return times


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
                times = run(robot, arm, servo, int(ticks))
                cpu_ns = time.process_time_ns() - cpu_ns
            reply(cpu_ns, times)


if __name__ == "__main__":
    main()
