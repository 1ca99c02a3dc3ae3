"""Waves the arm for three seconds. Start `awp-edge run` first."""

import math

import awp_edge

with awp_edge.connect() as robot:
    arm, camera = robot.arm(), robot.camera()
    print(f"a {camera.read().pixels.shape} image over {robot.binding}")
    start = arm.read()
    target = start.q_rad.copy()
    with arm.servo(mode="track") as servo:  # leaving the block stops the arm
        for state in arm:  # one state per servo tick
            t = (state.ts_mono_ns - start.ts_mono_ns) / 1e9
            if t > 3:
                break
            target[0] = start.q_rad[0] + 0.4 * math.sin(2 * math.pi * t / 3)
            servo.send(target)
