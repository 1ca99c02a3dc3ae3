"""Runs MuJoCo Menagerie's UR5e in real time, as the controller of robot.toml's arm."""

import argparse
import contextlib
import time

import mujoco
import mujoco_menagerie
import numpy as np
from numpy.typing import NDArray

from awp_edge.link import Controller

BRAKING_RADPS2 = 5
OVERDUE_NS = 20_000_000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--link", default="/awp-edge.ur5e")
parser.add_argument("--timeout", type=float, default=0.25, help="seconds of silence that break the link")
parser.add_argument("--trace", type=argparse.FileType("w", 1), help="a CSV file for tool positions and joint speeds")
args = parser.parse_args()

arm = mujoco_menagerie.get("universal_robots_ur5e")
model = arm.model(arm.default_model)
data = mujoco.MjData(model)
mujoco.mj_resetDataKeyframe(model, data, model.key("home").id)
mujoco.mj_forward(model, data)

# The model's motors are PD servos. Offsets to their targets cancel gravity and feed the velocity forward.
stiffness, damping = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 2]


def step(position: NDArray[np.float64], velocity: NDArray[np.float64]) -> None:
    data.ctrl = position + (damping * velocity + data.qfrc_bias) / stiffness
    mujoco.mj_step(model, data)
    if args.trace:
        print(*data.site("attachment_site").xpos, *data.qvel, sep=",", file=args.trace)


names = [model.joint(i).name for i in range(model.njnt)]
with Controller(args.link, names, timeout=args.timeout) as link, contextlib.suppress(KeyboardInterrupt):
    position, velocity, period = data.qpos.copy(), np.zeros(model.nv), model.opt.timestep
    told, start = "", time.monotonic()
    while True:
        time.sleep(max(0.0, start + data.time + period - time.monotonic()))
        now_ns = time.monotonic_ns()
        command = link.exchange(data.qpos, data.qvel)
        # While awp-edge stalls, the position stands still. Braking from the old velocity would set the arm off again.
        if command and now_ns - command.time_ns > OVERDUE_NS:
            command = command._replace(velocity=np.zeros(model.nv))
        # Python is not always on time. The steps that it missed are spread along the way to the command.
        for steps_left in range(max(1, int((time.monotonic() - start - data.time) / period)), 0, -1):
            if command is None:
                velocity = velocity - np.clip(velocity, -BRAKING_RADPS2 * period, BRAKING_RADPS2 * period)
                position = position + velocity * period
            else:
                position, velocity = position + (command.position - position) / steps_left, command.velocity
            step(position, velocity)
        if (news := link.why if command is None else "following") != told:
            print(told := news, flush=True)
