"""The Franka example's rate limits, without libfranka. scripts/test-franka runs it on the real one."""

import runpy

import numpy as np
import pytest
from conftest import ROOT

Follower = runpy.run_path(str(ROOT / "examples/franka/follower.py"))["Follower"]
DT = 0.001
LIMITS = 2.619, 9.999, 4999.999  # the least of an FR3's, in libfranka's rate_limiting.h


def swing(t_s):
    return np.full(7, 2 + 0.4 * (1 - np.cos(2.5 * t_s))), np.full(7, np.sin(2.5 * t_s))


def test_a_command_within_the_limits_is_followed_closely():
    follower = Follower(swing(0)[0])
    for tick in range(3000):
        position, velocity = swing(tick * DT)
        assert abs(follower.follow(position, velocity) - position).max() < 0.0005


@pytest.mark.parametrize("seed", range(3))
def test_repeats_breaks_jumps_and_lost_packets_keep_the_limits(seed):
    random, tick, offset, broken, lost = np.random.default_rng(seed), 0, 0.0, 0, 0
    taken = [swing(0)[0]] * 3
    follower = Follower(taken[0])
    for _ in range(5000):
        tick += random.random() > 0.05
        broken = max(broken - 1, 300 * (random.random() < 0.001))
        lost = max(lost - 1, random.integers(1, 20) * (random.random() < 0.005))
        offset += random.normal(0, 0.05) * (random.random() < 0.002)
        position, velocity = swing(tick * DT)
        sent = follower.brake() if broken else follower.follow(position + offset, velocity)
        # For a lost packet, the robot keeps its acceleration. It reports in single precision.
        taken.append(3 * taken[-1] - 3 * taken[-2] + taken[-3] if lost else np.array(sent))
        follower.observe(*(np.float32(np.diff(taken[-3:], n, axis=0)[-1] / DT**n).tolist() for n in range(3)))
    for order, limit in enumerate(LIMITS, 1):
        assert abs(np.diff(taken, order, axis=0)).max() / DT**order < limit
    for _ in range(400):
        follower.brake()
    assert follower.at_rest
