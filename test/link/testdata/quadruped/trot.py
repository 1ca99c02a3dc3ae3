"""Trots the quadruped to a heading that only its IMU tells. Usage: trot.py SECONDS [SCENE, to run directly]"""

import math
import sys

import numpy as np
from walk import walk, walk_directly

HEADING_RAD, STRIDE_S, BONE_M, HEIGHT_M = 0.3, 0.4, 0.15, 0.26
PHASES, SIDES = np.array([0, math.pi, math.pi, 0]), np.array([1, -1, 1, -1])


def reach(forward, down):
    bend = np.arccos(np.hypot(forward, down) / (2 * BONE_M))
    return np.stack([bend - np.arctan2(forward, down), -2 * bend], axis=1).ravel()


class Trot:
    period_s, stance, stiffness, damping = 0.02, np.zeros(8), np.full(8, 40.0), np.full(8, 1.0)

    def __call__(self, time_s, position, velocity, imu):
        x, y, z, w = imu[:4]
        turn = np.clip(4 * (HEADING_RAD - math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))), -0.8, 0.8)
        phase = 2 * math.pi * time_s / STRIDE_S + PHASES
        forward, lift = -0.03 * (1 - turn * SIDES) * np.cos(phase), 0.04 * np.maximum(np.sin(phase), 0)
        return min(1, time_s / 0.5) * reach(forward, HEIGHT_M - lift)


if len(sys.argv) > 2:
    print(walk_directly(Trot(), float(sys.argv[1]), sys.argv[2]))
else:
    walk(Trot(), float(sys.argv[1]))
