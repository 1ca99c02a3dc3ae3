"""Streams poses to the Panda at 30 Hz. Each line of its output marks a stage, and it goes on at a line of input."""

import math
import select
import sys
import time

import awp_edge

RATE_HZ, DOWN, PRESS_N = 30, (1, 0, 0, 0), 5


def paced(count):
    for step in range(count):
        time.sleep(-time.monotonic() % (1 / RATE_HZ))
        yield step


def go_on():
    return bool(select.select([sys.stdin], [], [], 0)[0] and sys.stdin.readline())


with awp_edge.connect() as robot:
    arm, wrist = robot.arm(), robot.sensor("wrist")
    with arm.servo(mode="track", control="pose") as servo:

        def stay(position, stage):
            for _ in paced(60 * RATE_HZ):
                servo.send([*position, *DOWN])
                if stage and math.dist(arm.read().tool_position_m, position) < 1e-4:
                    print(stage, flush=True)
                    stage = None
                if go_on():
                    return

        # One lap in 3 s, which begins and ends at rest.
        stay((0.55, 0, 0.2), "at the circle")
        for step in paced(3 * RATE_HZ):
            angle = math.pi * (1 - math.cos(math.pi * (step + 1) / (3 * RATE_HZ)))
            servo.send([0.5 + 0.05 * math.cos(angle), 0.05 * math.sin(angle), 0.2, *DOWN])
        stay((0.55, 0, 0.2), "around")

        position = [0.5, 0.1, 0.011]  # the fingertips are just above the table
        stay(position, "above the table")
        tare = wrist.read().array[2]
        for _ in paced(60 * RATE_HZ):
            force = wrist.read().array[2] - tare  # the hand's z points down
            position[2] -= 1e-5 * min(max(PRESS_N - force, -PRESS_N), PRESS_N)
            servo.send([*position, *DOWN])
            if go_on():
                print("the sensor reads", force)
                break
