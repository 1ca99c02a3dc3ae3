"""What the ROS 2 bridge and link do with messages, without ROS. scripts/test-ros runs them on the real one."""

import math
import time
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import PATIENCE_S, eventually, release

from awp_edge import _ros_commands
from awp_edge.link import Controller
from awp_edge.ros_link import Relay

NOW_NS = 1000 * 10**9


def stamp(seconds):
    return SimpleNamespace(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))


def trajectory(names, points, start_s=0):
    points = [SimpleNamespace(time_from_start=stamp(t_s), positions=list(row)) for t_s, row in points]
    return SimpleNamespace(header=SimpleNamespace(stamp=stamp(start_s)), joint_names=list(names), points=points)


@pytest.fixture
def bridged(instance):
    with instance.connect() as robot:
        warnings = []
        commands = _ros_commands.Commands(robot, "arm_01", warnings.append)
        yield commands, commands.arm, warnings


def test_a_trajectory_is_matched_by_name_and_takes_its_time(bridged):
    commands, arm, _ = bridged
    start = arm.read(PATIENCE_S)
    goal = start.q_rad + np.linspace(0.01, 0.07, 7)
    commands.follow(trajectory(arm.joint_names[::-1], [(0.5, goal[::-1])], 1000.5), NOW_NS).wait(PATIENCE_S)
    end = arm.read(PATIENCE_S)
    assert np.allclose(end.applied_rad, goal, atol=1e-4)
    assert end.ts_mono_ns - start.ts_mono_ns > 0.95e9


def test_a_bad_trajectory_is_refused_with_its_code(bridged):
    commands, arm, _ = bridged
    names, q = arm.joint_names, arm.read(PATIENCE_S).q_rad
    for bad, code, why in [
        (trajectory(names[1:], [(1, q[1:])]), -2, "the joints are"),
        (trajectory(names, []), -1, "needs points"),
        (trajectory(names, [(1, q[1:])]), -1, "7 positions"),
        (trajectory(names, [(1, q), (1, q)]), -1, "must rise"),
        (trajectory(names, [(1, q)], 990), -3, "ended 9 s ago"),
        (trajectory(names, [(1, q * math.nan)]), -1, "refused"),
        (trajectory(names, [(50, q + 10)]), -1, "refused"),
    ]:
        with pytest.raises(_ros_commands.BadTrajectory, match=why) as refusal:
            commands.follow(bad, NOW_NS)
        assert refusal.value.code == code
    assert not arm.read(PATIENCE_S).active


def test_an_empty_trajectory_stops_the_arm(bridged):
    commands, arm, warnings = bridged
    q = arm.read(PATIENCE_S).q_rad
    action = commands.follow(trajectory(arm.joint_names, [(50, q + 0.1)]), NOW_NS)
    commands.follow_topic(trajectory([], []), NOW_NS)
    eventually(lambda: action.done)
    commands.tick()
    assert action.status["state"] == "cancelled" and not warnings


def test_commands_that_go_on_through_a_stop_move_nothing_until_they_pause(instance, bridged):
    commands, arm, warnings = bridged
    goal = arm.read(PATIENCE_S).q_rad + 0.02

    def reaches(goal):
        commands.stream(goal)
        commands.tick()
        return np.allclose(arm.read(PATIENCE_S).applied_rad, goal, atol=1e-4)

    eventually(lambda: reaches(goal))
    commands.stream(goal[1:])
    assert "drops a command" in warnings.pop()
    instance.run(instance.binary, "estop")
    eventually(lambda: reaches(goal) and warnings)
    release(instance)
    for _ in range(100):
        assert not reaches(goal + 0.02) and not arm.read(PATIENCE_S).active
    assert len(warnings) == 1 and "e-stop" in warnings[0]
    for _ in range(10):
        commands.tick()
    eventually(lambda: reaches(goal + 0.02))


def test_joint_states_in_any_order_and_from_two_nodes_are_one_arm(start, link_name):
    options = f'[arm.options]\nname = "{link_name}"\nclock = "controller"\nrate_hz = 500\ntimeout_ms = 30000\n'
    instance = start(replace={'"sim"\nurdf': '"link"\nurdf', "[arm.gripper]": options + "[arm.gripper]"})
    with instance.connect() as robot:
        arm = robot.arm()
        names, q = [*arm.joint_names, "finger"], [*arm.schema["rest_rad"], 0.02]

        def state(names, position, time_s):
            header = SimpleNamespace(stamp=stamp(time_s))
            return SimpleNamespace(header=header, name=names, position=position, velocity=[], effort=[])

        with Controller(link_name, names, timeout=30) as link:
            relay, cycles = Relay(link, names, 30), 0

            def cycle():
                nonlocal cycles
                cycles += 1
                q[0] += 1e-6
                time.sleep(0.002)
                return relay.take(state(["wheel", *names[6::-1]], [9, *q[6::-1]], cycles))

            assert cycle() is None and relay.news == "ROS gives no position for finger"
            assert relay.take(state(["finger"], q[7:], 1)) is None
            eventually(lambda: cycle() or not arm.read(PATIENCE_S).faulted)
            release(instance)
            assert np.allclose(eventually(cycle), q, atol=1e-3)
            eventually(lambda: cycle() and math.isclose(arm.read(PATIENCE_S).dq_radps[0], 1e-6, rel_tol=1e-3))
