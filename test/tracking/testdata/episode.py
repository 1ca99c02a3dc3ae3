"""Follows 600 rows in lockstep, and prints the first joint's command in each tick."""

import numpy as np

import awp_edge

with awp_edge.connect() as robot:
    arm = robot.arm()
    episode = np.tile(arm.read().q_rad, (600, 1))
    episode[:, 0] = 0.002 * np.arange(1, 601)
    action, applied = arm.follow(episode, step_s=0.01), []
    while not action.done and len(applied) < 400:
        robot.tick()
        applied.append(float(arm.read().applied_rad[0]))
    action.wait(0)
    print(applied)
