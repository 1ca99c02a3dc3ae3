"""A policy that asks for a distant pose all at once, and leaves it to awp-edge to get there within the limits."""

import numpy as np

import awp_edge

TARGET_RAD = np.array([-0.9, -1.3, 1.2, -1.5, -1.2, 0.5])

with awp_edge.connect() as robot:
    arm = robot.arm()
    with arm.servo() as servo:
        for state in arm:
            if np.abs(state.q_rad - TARGET_RAD).max() < 0.001 and np.abs(state.dq_radps).max() < 0.01:
                break
            servo.send(TARGET_RAD)
    print("the tool is at", *state.tool_position_m.round(4))
