"""A policy that asks for the rest pose all at once, and leaves it to awp-edge to get there within the limits."""

import numpy as np

import awp_edge

with awp_edge.connect() as robot:
    arm = robot.arm()
    rest_rad = np.array(arm.schema["rest_rad"])
    with arm.servo() as servo:
        for state in arm:
            if np.abs(state.q_rad - rest_rad).max() < 0.02 and not state.moving:
                break
            servo.send(rest_rad)
    print("the tool is at", *state.tool_position_m.round(3))
