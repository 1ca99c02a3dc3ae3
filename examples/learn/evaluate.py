"""Runs a checkpoint through the LeRobot plugin, and fails unless 8 of 10 goals are reached. Usage: evaluate.py DIR"""

import sys
import time

import numpy as np
import torch
from lerobot.policies import make_pre_post_processors
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot_robot_awp_edge import AwpEdge, AwpEdgeConfig

FPS, CHUNKS, BETWEEN_CHUNKS_S, NEAR_M = 20, 8, 0.3, 0.02

torch.set_num_threads(1)
policy = ACTPolicy.from_pretrained(sys.argv[1])
before, after = make_pre_post_processors(policy.config, sys.argv[1])


def decide(state: list[float]) -> torch.Tensor:
    batch = dict.fromkeys(("observation.state", "observation.environment_state"), torch.tensor([state]))
    return after(policy.predict_action_chunk(before(batch)))[0]


reached = 0
with AwpEdge(AwpEdgeConfig(sensors=["goal"], may_reset=True)) as robot:
    miss = robot.session.sensor("miss")
    decide(list(robot.get_observation().values()))  # the first call is slow
    for episode in range(1, 11):
        robot.reset_world()
        for _ in range(CHUNKS):
            observation = robot.get_observation()
            robot.send_chunk(decide([observation[key] for key in robot.observation_features]), FPS)
            time.sleep(BETWEEN_CHUNKS_S)
        miss_m = float(np.linalg.norm(miss.read().array))
        reached += miss_m < NEAR_M
        goal = f"{observation['goal.0']:.3f}, {observation['goal.1']:+.3f}"
        print(f"episode {episode}: goal at {goal} m, missed by {1000 * miss_m:.1f} mm", flush=True)
print(f"reached {reached} of 10 goals")
sys.exit(reached < 8)
