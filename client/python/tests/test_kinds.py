"""Each kind of command, and several embodiments as one."""

import asyncio
import time

import numpy as np
import pytest
from conftest import PATIENCE_S

import awp_edge
from awp_edge import aio

SECOND_ARM = """
[[arm]]
id = "arm_02"
driver = "sim"
urdf = "builtin"
tip = "tool"
options = {takes = ["position"]}
limits = {max_tool_speed_mps = 0.2}
gripper = {id = "gripper_02", joints = ["finger"]}

[[base]]
id = "base_01"
driver = "sim"
"""
BOTH = ("arm_01", "gripper_01", "arm_02", "gripper_02")
WAYS = pytest.mark.parametrize("way", ["shm", "ws", "lockstep"])


def connect(start, way="shm", embodiments=(*BOTH, "base_01"), tables=SECOND_ARM):
    if way == "lockstep":
        return start("--mode", "lockstep", tables=tables).connect(embodiments=embodiments)
    return start(tables=tables).connect(embodiments=embodiments, binding=way)


def drive(robot, arm, send, arrived):
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        send()
        if robot.manifest["time_models"] == ["lockstep"]:
            robot.tick()
        if arrived(state := arm.read(PATIENCE_S)):
            return state
    pytest.fail(robot.why())


def pose_of(state):
    return np.concatenate((state.tool_position_m, state.tool_orientation_xyzw))


def near(a, b, within=1e-3):
    return np.abs(a - b).max() < within


@WAYS
def test_each_kind_of_command(start, way):
    with connect(start, way) as robot:
        robot.channel("joints_full")
        arm, base = robot.arm(), robot.arm("base_01")
        first = arm.read(PATIENCE_S)
        rest, pose = first.q_rad.copy(), pose_of(first)

        def stream(arm, control, arrived, *values, **gains):
            with arm.servo(control=control) as servo:
                state = drive(robot, arm, lambda: servo.send(*values, **gains), arrived)
            with pytest.raises(awp_edge.Stopped):
                servo.send(*values, **gains)
            return state

        turn = np.eye(7)[0]
        state = stream(arm, "velocity", lambda s: s.q_rad[0] > 0.05 and near(s.dq_radps, 0.3 * turn), 0.3 * turn)
        assert near(state.q_rad[1:], rest[1:])
        stream(arm, "position", lambda s: near(s.q_rad, rest, 1e-5), rest)
        goal = pose * [1, 1, 1, -1, -1, -1, -1] + [0, 0.05, 0, 0, 0, 0, 0]
        stream(arm, "pose", lambda s: near(s.tool_position_m, goal[:3], 1e-4), goal)
        state = stream(arm, "twist", lambda s: s.tool_position_m[2] > goal[2] + 0.02, [0, 0, 0.1, 0, 0, 0])
        assert near(state.tool_position_m[:2], goal[:2], 3e-3)
        # A spring of 50 N m/rad gives way by 0.02 rad to 1 N m.
        sprung = rest + 0.02 * turn
        state = stream(arm, "impedance", lambda s: near(s.q_rad, sprung), rest, stiffness=50, damping=5, effort=turn)
        assert state.effort.shape == state.limits.shape == (7,)
        state = stream(base, "twist", lambda s: s.q_rad[0] > 0.02, [0.1, 0, 0, 0, 0, 0])
        assert near(state.q_rad[1:], 0)


@pytest.mark.parametrize("way", ["shm", "lockstep"])
def test_a_bad_setpoint_is_refused_with_its_reason(start, way):
    with connect(start, way) as robot:
        arm, zeros = robot.arm(), np.zeros(7)
        for control, values, gains, error, why in [
            ("velocity", zeros[:6], {}, ValueError, "flat list of 7"),
            ("velocity", zeros, {"velocity": zeros}, TypeError, "only a position or an impedance"),
            ("twist", [0, np.nan, 0, 0, 0, 0], {}, ValueError, "vy is not finite"),
            ("twist", zeros[:6], {"stiffness": 1}, TypeError, "impedance"),
            ("pose", [0.3, 0, 0.3, 0, 0, 0, 2], {}, ValueError, "length 2.*unit quaternion"),
            (
                "impedance",
                zeros,
                {"stiffness": 101, "damping": 1},
                ValueError,
                "stiffness of .* is 101, outside 0 to 100",
            ),
            ("impedance", zeros, {"stiffness": 1, "damping": -1}, ValueError, "damping of .* is -1"),
            ("impedance", zeros, {"stiffness": 1}, TypeError, "needs its stiffness and damping"),
        ]:
            with arm.servo(control=control) as servo:
                seq = servo.seq
                with pytest.raises(error, match=why):
                    servo.send(values, **gains)
                assert servo.seq == seq
        with pytest.raises(awp_edge.Error, match="arm_02 does not take impedance"):
            robot.group("arm_01", "arm_02").servo(control="impedance")
        with pytest.raises(awp_edge.Error, match="base_01 does not take position"):
            robot.arm("base_01").servo()
        robot.stop()
        assert "no action is live" in robot.why()


def test_a_lockstep_stream_stays_stopped(start):
    with connect(start, "lockstep") as robot:
        arm = robot.arm()
        rest, servo = arm.read(PATIENCE_S).q_rad, arm.servo()
        servo.send(rest + 0.1)
        robot.stop()
        robot.tick(20)
        assert near(arm.read(PATIENCE_S).q_rad, rest, 1e-9)
        with pytest.raises(awp_edge.Stopped):
            servo.send(rest)


def test_a_chunk_of_poses_and_a_grippers_fresh_state(start):
    with connect(start) as robot:
        arm, gripper = robot.arm(), robot.arm("gripper_01")
        poses = pose_of(arm.read(PATIENCE_S)) + np.outer(np.linspace(0, 0.05, 20), np.eye(7)[1])
        arm.follow(poses, 0.02, space="pose").wait(PATIENCE_S)
        assert near(arm.read(PATIENCE_S).tool_position_m, poses[-1, :3], 5e-3)
        with pytest.raises(ValueError, match="unit quaternion"):
            arm.follow(2 * poses, 0.02, space="pose")
        assert near(gripper.read(PATIENCE_S).q_rad, gripper.schema["open_rad"])
        robot.do("gripper_set", {"opening": 0})
        assert near(gripper.read(PATIENCE_S).q_rad, gripper.schema["closed_rad"], 2e-3)


def test_a_body_of_64_joints(start, tmp_path):
    joints = "".join(
        f'<link name="l{i}"/><joint name="j{i}" type="revolute"><parent link="root"/><child link="l{i}"/>'
        '<limit lower="-1" upper="1" velocity="5" effort="20"/></joint>'
        for i in range(64)
    )
    (tmp_path / "body.urdf").write_text(f'<robot name="body"><link name="root"/>{joints}</robot>')
    tables = f'[[arm]]\nid = "body"\nkind = "body"\ndriver = "sim"\nstop = "damping"\nurdf = "{tmp_path}/body.urdf"\n'
    with connect(start, embodiments=["body"], tables=tables) as robot:
        body, goal = robot.arm(), np.linspace(-0.1, 0.1, 64)
        body.follow(np.linspace(0 * goal, goal, 256), 0.002).wait(PATIENCE_S)
        assert near(body.read(PATIENCE_S).applied_rad, goal)
        with body.servo(control="impedance") as servo:
            drive(robot, body, lambda: servo.send(0.7 * goal, 0, 50, 5), lambda s: near(s.q_rad, 0.7 * goal))
        assert body.read(PATIENCE_S).damped


@WAYS
def test_one_vector_streams_to_two_arms_and_their_grippers(start, way):
    with connect(start, way) as robot:
        group = robot.group(*BOTH)
        goal = group.read(PATIENCE_S).q_rad - np.linspace(0.001, 0.016, 16)
        with group.servo() as servo:
            with pytest.raises(ValueError, match="gripper_02/finger is not finite"):
                servo.send([*goal[:15], np.nan])
            state = drive(robot, group, lambda: servo.send(goal), lambda s: near(s.q_rad, goal, 1e-4))
            assert near(state.parts[2].q_rad, goal[8:15])
            if way == "lockstep":
                robot.tick()  # an embodiment takes one action in a tick
            robot.submit("stop.gripper_02")
            if way == "lockstep":
                robot.tick()
            with pytest.raises(awp_edge.ActionFailed, match="gripper_02"):
                drive(robot, group, lambda: servo.send(goal), lambda _: False)


def test_a_groups_chunk_is_slowed_alike(start):
    """Both turn as far. Only arm_02's joint and tool are too slow for it."""
    with connect(start) as robot:
        group = robot.group("arm_01", "arm_02")
        rest, turn = group.read(PATIENCE_S).q_rad, np.tile(np.eye(7)[0], 2)
        action = group.follow(rest + np.outer(0.15 - 0.15 * np.cos(np.linspace(0, np.pi, 30)), turn), 0.005)
        apart = []
        while not action.done:
            one, two = group.read(PATIENCE_S).parts
            if abs(one.ts_mono_ns - two.ts_mono_ns) < 2e6:
                apart.append(abs(one.applied_rad[0] - two.applied_rad[0]))
        action.wait()
        assert np.median(apart) < 0.01
        assert near(group.read(PATIENCE_S).applied_rad, rest + 0.3 * turn)
        assert near(group.move_joints(rest).applied_rad, rest)


def test_a_refusal_of_one_part_stops_the_other(start):
    with connect(start) as robot:
        group = robot.group("arm_01", "arm_02")
        rest = group.read(PATIENCE_S).q_rad
        rows = np.linspace(rest, rest + np.eye(14)[7] + 10 * np.eye(14)[1], 100)
        with pytest.raises(awp_edge.Refused):
            group.follow(rows, 0.5)
        state = drive(robot, group, lambda: None, lambda _: "no action is live" in robot.why())
        assert near(state.q_rad, rest, 0.1)


def test_a_groups_chunks_blend_in_asyncio(start):
    instance = start(tables=SECOND_ARM)

    async def policy():
        async with await aio.connect(state_dir=instance.dir, embodiments=BOTH) as robot:
            group = await robot.group(*BOTH)
            rest = (await group.read(PATIENCE_S)).q_rad
            for _ in range(10):
                state = await group.read(PATIENCE_S)
                action = await group.follow(np.linspace(state.applied_rad, rest - 0.01, 10), 0.1, basis=state)
                await asyncio.sleep(0.02)
            await action.wait(PATIENCE_S)
            assert near((await group.move_joints(rest)).applied_rad, rest)
            hand = await robot.group("arm_01", "gripper_01")
            goal = np.append(pose_of((await hand.read(PATIENCE_S)).parts[0]) + 0.02 * np.eye(7)[1], 0.01)
            async with await hand.servo(control="pose") as servo, asyncio.timeout(PATIENCE_S):
                async for state in hand:
                    servo.send(goal)
                    if near(np.append(state.parts[0].tool_position_m, state.q_rad[7]), goal[[0, 1, 2, 7]]):
                        break

    asyncio.run(policy())


def test_the_rate_of_joints_is_the_arms(instance):
    """A policy that steps once for each state is paced by that rate."""
    with instance.connect() as robot:
        arm = robot.arm()
        joints = robot.channel("joints", rate_hz=20)
        assert np.median(np.diff([arm.read(PATIENCE_S).ts_mono_ns for _ in range(12)])) > 25e6
        assert arm.joints is joints
