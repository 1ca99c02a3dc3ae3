"""Keeps the positions that go to a Franka within libfranka's rate limits, whatever the link does.

awp-edge's commands keep those limits by themselves. But a late one comes twice, a broken link gives none, the first
after a release is the measured pose, and the robot makes up its own for a lost packet. Each would be a reflex.
"""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike, NDArray

PERIOD_S = 0.001
# Above the limits in robot.toml, and below the FR3's: 2.62 rad/s or more, 10 rad/s² and 5000 rad/s³.
MAX_RADPS, MAX_RADPS2, MAX_RADPS3 = 1.5, 9.0, 2000.0
POSITION_GAIN, VELOCITY_GAIN = 40.0, 160.0  # per second; critically damped
CATCHING_UP_RADPS2 = 4.0


class Follower:
    def __init__(self, position: ArrayLike) -> None:
        self.position = np.array(position, float)
        self.velocity, self.acceleration = np.zeros((2, len(self.position)))
        self._sent = deque([self.position.astype(np.float32).tolist()], maxlen=3)  # as the robot reports them

    def observe(self, q_d: list[float], dq_d: list[float], ddq_d: list[float]) -> None:
        """If the robot has gone on by itself for a lost packet, the next position must continue from there."""
        if q_d not in self._sent:
            self.position, self.velocity, self.acceleration = np.array((q_d, dq_d, ddq_d))

    def follow(self, position: NDArray[np.float64], velocity: NDArray[np.float64]) -> list[float]:
        error = position - (self.position + self.velocity * PERIOD_S)
        closing = np.minimum(POSITION_GAIN * abs(error), np.sqrt(2 * CATCHING_UP_RADPS2 * abs(error)))
        return self._step((velocity + np.copysign(closing, error)).clip(-MAX_RADPS, MAX_RADPS))

    def brake(self) -> list[float]:
        return self._step(np.zeros_like(self.velocity))

    @property
    def at_rest(self) -> bool:
        return bool(abs(self.velocity).max() < 1e-6 and abs(self.acceleration).max() < 1e-3)

    def _step(self, velocity: NDArray[np.float64]) -> list[float]:
        wanted = (VELOCITY_GAIN * (velocity - self.velocity)).clip(-MAX_RADPS2, MAX_RADPS2)
        self.acceleration += (wanted - self.acceleration).clip(-MAX_RADPS3 * PERIOD_S, MAX_RADPS3 * PERIOD_S)
        self.velocity += self.acceleration * PERIOD_S
        self.position += self.velocity * PERIOD_S
        self._sent.append(self.position.astype(np.float32).tolist())
        return list(self.position.tolist())
