"""Walks Unitree's G1 with the policy in your copy of unitree_rl_gym. README.md has the steps."""

import argparse
import math
from pathlib import Path

import numpy as np
import torch
import yaml
from simulate import Vector
from walk import walk, walk_directly

STRIDE_S = 0.8  # as it was trained


class G1:
    def __init__(self, gym: Path) -> None:
        self.settings = settings = yaml.safe_load((gym / "deploy/deploy_mujoco/configs/g1.yaml").read_text())
        self.period_s = settings["simulation_dt"] * settings["control_decimation"]
        self.stance, self.stiffness, self.damping = (
            np.array(settings[key], float) for key in ("default_angles", "kps", "kds")
        )
        self.action = np.zeros(len(self.stance))
        self.network = torch.jit.load(gym / "deploy/pre_train/g1/motion.pt")
        for _ in range(5):  # TorchScript compiles during its first calls, for longer than a step lasts
            self.network(torch.zeros(1, settings["num_obs"]))
        self.network.reset_memory()

    def __call__(self, time_s: float, position: Vector, velocity: Vector, imu: Vector) -> Vector:
        settings, (x, y, z, w), phase = self.settings, imu[:4], 2 * math.pi * time_s / STRIDE_S
        down = 2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1  # in the pelvis's frame
        observation = np.concatenate(
            [
                imu[4:] * settings["ang_vel_scale"],
                down,
                np.multiply(settings["cmd_init"], settings["cmd_scale"]),
                (position - self.stance) * settings["dof_pos_scale"],
                velocity * settings["dof_vel_scale"],
                self.action,
                (math.sin(phase), math.cos(phase)),
            ]
        )
        self.action = self.network(torch.from_numpy(observation).float()[None])[0].numpy()
        target: Vector = self.stance + self.action * settings["action_scale"]
        return target


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("gym", type=Path, help="the folder of unitree_rl_gym")
parser.add_argument("--seconds", type=float, default=20)
parser.add_argument("--directly", action="store_true", help="without awp-edge, and as fast as it goes")
args = parser.parse_args()

torch.set_num_threads(1)
torch.set_grad_enabled(False)
if args.directly:
    scene = args.gym / "resources/robots/g1_description/scene.xml"
    print(f"{walk_directly(G1(args.gym), args.seconds, str(scene)):.2f} m")
else:
    walk(G1(args.gym), args.seconds)
