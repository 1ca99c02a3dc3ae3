"""Shows the task: a script that knows the arm's geometry reaches for each goal. Usage: demonstrate.py [EPISODES]"""

import math
import sys

import numpy as np

from awp_edge.gym import Env

LINK_M, STEP_S, STEPS, GAIN = 0.2, 0.05, 24, 0.25


def joints_at(x: float, y: float) -> tuple[float, float]:
    elbow = 2 * math.acos(math.hypot(x, y) / (2 * LINK_M))
    return math.atan2(y, x) - elbow / 2, elbow


with Env(step_s=STEP_S) as env:
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 40):
        observation = env.reset()[0]
        if not env.robot.start_episode("reach the goal"):
            sys.exit("start `awp-edge record` first")
        target, goal = observation["q_rad"], np.array(joints_at(*observation["goal"][:2]))
        for _ in range(STEPS):
            target = target + GAIN * (goal - target)
            observation = env.step(target)[0]
        env.robot.end_episode("success" if np.linalg.norm(observation["miss"]) < 0.01 else "failure")
