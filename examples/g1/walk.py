"""Two ways to run one walking policy: through awp-edge, and straight on the simulator."""

import time
from typing import Protocol

from simulate import STEP_S, Robot, Vector

import awp_edge


class Policy(Protocol):
    period_s: float
    stance: Vector
    """The targets before the first step."""
    stiffness: Vector
    damping: Vector

    def __call__(self, time_s: float, position: Vector, velocity: Vector, imu: Vector) -> Vector:
        """Gives the joints' next targets."""


def walk(policy: Policy, seconds: float) -> None:
    with awp_edge.connect() as robot:
        legs, imu = robot.arm(), robot.sensor("imu")
        imu.read()
        with legs.servo(control="impedance") as servo:  # leaving the block leaves the legs to damping
            target, start = policy.stance, time.monotonic()
            for step in range(1, round(seconds / policy.period_s) + 1):
                servo.send(target, stiffness=policy.stiffness, damping=policy.damping)
                time.sleep(max(0.0, start + step * policy.period_s - time.monotonic()))
                state = legs.read()
                target = policy(step * policy.period_s, state.q_rad, state.dq_radps, imu.read().array)


def walk_directly(policy: Policy, seconds: float, scene: str) -> float:
    """Gives the distance covered."""
    robot, target = Robot(scene), policy.stance
    for step in range(1, round(seconds / policy.period_s) + 1):
        for _ in range(round(policy.period_s / STEP_S)):
            robot.step(policy.stiffness * (target - robot.position) - policy.damping * robot.velocity)
        target = policy(step * policy.period_s, robot.position, robot.velocity, robot.imu())
    return robot.distance_m()
