"""examples/franka, on pylibfranka against franky-sim. Run it with scripts/test-franka."""

import math
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import franky_sim
import numpy as np
import pytest
from conftest import PATIENCE_S, ROOT, eventually, release

import awp_edge

DT = 0.001
# From libfranka's rate_limiting.h, for an FR3.
MAX_RADPS2, MAX_RADPS3 = 9.999, 4999.999
TOP_RADPS = np.array([2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26])
OFFSET_RADPS = np.array([0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35])
BRAKING_RADPS2 = np.array([12, 5.17, 7, 8, 34, 11, 34]) / 2
LOWEST_RAD = np.array([-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196])
HIGHEST_RAD = np.array([2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196])


def motions(franka):
    """The positions that the robot was sent, for each of libfranka's motions."""
    numbers = np.fromfile(franka.record)
    rows = numbers[: len(numbers) // 8 * 8].reshape(-1, 8)
    return [rows[rows[:, 0] == motion, 1:] for motion in np.unique(rows[:, 0])]


def check_rate_limits(franka):
    for sent in motions(franka):
        q = np.vstack([sent[:1]] * 3 + [sent])  # a motion begins at rest
        velocity, acceleration, jerk = (np.diff(q, order, axis=0) / DT**order for order in (1, 2, 3))
        peaks = (f"{abs(each).max():.4g}" for each in (velocity, acceleration, jerk))
        print(len(sent), "commands; most rad/s, rad/s², rad/s³:", *peaks)
        room = np.where(velocity > 0, HIGHEST_RAD - q[1:], q[1:] - LOWEST_RAD)
        assert (abs(velocity) < np.minimum(TOP_RADPS, np.sqrt(2 * BRAKING_RADPS2 * room) - OFFSET_RADPS) - 0.001).all()
        assert abs(acceleration).max() < MAX_RADPS2 and abs(jerk).max() < MAX_RADPS3


@pytest.fixture
def franka(start, spawn, link_name, tmp_path):
    record, urdf = tmp_path / "sent", Path(franky_sim.__file__).parent / "assets/fr3.urdf"
    simulator = spawn(sys.executable, Path(__file__).with_name("simulator.py"), record, stdout=subprocess.PIPE)
    assert simulator.stdout.readline() == "ready\n"
    replace = {'"fr3.urdf"': f'"{urdf}"', "/awp-edge.fr3": link_name, "timeout_ms = 100": "timeout_ms = 2000"}
    instance = start(base="examples/franka/robot.toml", replace=replace)
    options = "--no-realtime", "--link", link_name, "--timeout", "2"
    controller = spawn(sys.executable, ROOT / "examples/franka/control.py", "127.0.0.1", *options)
    release(instance)
    return SimpleNamespace(record=record, simulator=simulator, instance=instance, controller=controller)


def turn_until_fast(arm, servo):
    goal = arm.read(PATIENCE_S).q_rad.copy()
    goal[0] += 2
    eventually(lambda: servo.send(goal) or arm.read(PATIENCE_S).dq_radps[0] > 0.4)
    return goal


def rests(franka):
    last = motions(franka)[-1][-200:]
    return len(last) == 200 and np.ptp(last, axis=0).max() < 1e-7


def test_a_policy_streams_for_a_minute_within_the_rate_limits(franka):
    with franka.instance.connect(subscribe=["joints_full"]) as robot:
        arm, seen = robot.arm(), []
        home, began = arm.read(PATIENCE_S).q_rad, time.monotonic()
        with arm.servo() as servo:
            while (t_s := time.monotonic() - began) < 60:
                seen.append((state := arm.read(PATIENCE_S)).q_rad.copy())
                goal = home + 0.2 * np.sin(t_s * np.linspace(0.6, 1.2, 7))
                goal[0] += 0.5 * (t_s // 5 % 2)  # steps, which the limiter must take
                goal[6] += 9 * (t_s > 20)  # beyond the end of the range, where the limit on speed falls
                servo.send(goal)
                time.sleep(0.01)
        assert state.effort.any()
    assert (np.ptp(seen, axis=0) > 0.3).all() and math.isclose(state.q_rad[6], 2.91, abs_tol=0.02)
    (sent,) = motions(franka)
    assert len(sent) > 6000
    check_rate_limits(franka)


def test_a_reflex_reaches_the_policy_and_is_cleared_by_a_release(franka):
    with franka.instance.connect() as robot:
        arm = robot.arm()
        with pytest.raises(awp_edge.ActionFailed, match="cartesian_reflex") as failure, arm.servo() as servo:
            goal = turn_until_fast(arm, servo)
            franka.simulator.send_signal(signal.SIGUSR1)
            eventually(lambda: servo.send(goal))
        print(failure.value)
        assert failure.value.reason == "e_stop"
        eventually(lambda: len(motions(franka)) == 2 and rests(franka))
        assert np.ptp(motions(franka)[1], axis=0).max() == 0 and arm.read(PATIENCE_S).e_stopped
        release(franka.instance)
        goal = eventually(lambda: not (state := arm.read(PATIENCE_S)).e_stopped and state).q_rad + 0.1
        assert np.allclose(arm.move_joints(goal).q_rad, goal, atol=0.05)
    check_rate_limits(franka)


@pytest.mark.parametrize("victim", ["awp-edge", "controller"])
def test_an_end_in_mid_motion_brakes_within_the_rate_limits(franka, victim):
    with franka.instance.connect() as robot:
        arm = robot.arm()
        goal = turn_until_fast(arm, arm.servo())
        if victim == "controller":
            franka.controller.terminate()
            assert franka.controller.wait(PATIENCE_S) == 0
        else:
            franka.instance.process.kill()
            eventually(lambda: rests(franka))
    sent = motions(franka)[-1]
    assert abs(sent[-1] - sent[-2]).max() < 1e-8 and sent[-1, 0] < goal[0] - 0.5
    check_rate_limits(franka)


def test_the_example_policy_reaches_the_rest_pose(franka):
    tool_m = franka.instance.run(sys.executable, ROOT / "examples/franka/reach.py").split()[-3:]
    assert np.allclose(np.array(tool_m, float), [0.307, 0, 0.487], atol=0.02)
    check_rate_limits(franka)
