import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from conftest import PATIENCE_S, ROOT, eventually

import awp_edge
from awp_edge import aio


def nudged(state, by_rad):
    target = state.q_rad.copy()
    target[0] += by_rad
    return target


def arrived(state, target):
    return np.allclose(state.q_rad, target, atol=1e-3)


@pytest.mark.parametrize("binding", ["shm", "ws", "inline"])
def test_the_same_policy_runs_on_every_binding(instance, binding):
    with instance.connect(binding=binding, subscribe=["arm_state", "camera"]) as robot:
        arm, camera = robot.arm(), robot.camera()
        assert robot.binding == arm.joints.binding == camera.binding == binding
        image = camera.read(PATIENCE_S)
        assert image.pixels.shape == (120, 160, 3) and image.pixels.any() and image.lent == (binding == "shm")
        assert robot.channel("arm_state").read(PATIENCE_S).json()["phase"] == "idle"
        for _ in range(2):  # the second stream continues the channel's seq
            state = arm.read(PATIENCE_S)
            assert state.names == arm.joint_names and len(state.names) == 7 and 0 <= state.age_s < PATIENCE_S
            target = nudged(state, 0.05)
            with arm.servo() as servo:
                assert servo.binding == binding
                eventually(lambda: servo.send(target) or arrived(arm.read(), target))  # noqa: B023
                assert "executing" in robot.why()
            with pytest.raises(awp_edge.Stopped):
                servo.send(target)
    with pytest.raises(awp_edge.Closed):
        arm.read()


@pytest.mark.parametrize("binding", ["shm", "ws"])
def test_a_velocity_moves_the_aim_of_track(instance, binding):
    with instance.connect(binding=binding) as robot, (arm := robot.arm()).servo(mode="track") as servo:
        start, velocity = arm.read().applied_rad, [1, 0, 0, 0, 0, 0, 0]
        eventually(lambda: servo.send(start, velocity=velocity) or arm.read().applied_rad[0] > start[0] + 0.005)
        eventually(lambda: servo.send(start, None) or arrived(arm.read(), start))


def test_a_chunk_goes_as_points_to_a_world_without_packed(instance):
    with instance.connect() as robot:
        arm = robot.arm()
        for schema in robot.manifest["action_schemas"]:
            schema["params_schema"].get("properties", {}).pop("packed", None)
        target = nudged(arm.read(), 0.05)
        chunk = arm.follow([target], 0.3)
        assert "points" in chunk._request["params"]
        chunk.wait()
        eventually(lambda: arrived(arm.read(), target))


@pytest.mark.parametrize("binding", ["shm", "ws"])
def test_asyncio(instance, binding):
    async def policy():
        async with await aio.connect(state_dir=instance.dir, binding=binding) as robot:
            arm, camera = await robot.arm(), await robot.camera()
            image, state = await asyncio.gather(camera.read(), arm.read())
            assert image.pixels.shape == (120, 160, 3)
            target = nudged(state, 0.05)
            async with await arm.servo(mode="track") as servo:
                async for now in arm:
                    servo.send(target)
                    if arrived(now, target):
                        break
            await arm.read()  # a fresh basis, since stopping took time
            await (await arm.follow([target, state.q_rad], 0.2)).wait()
            while not arrived(await arm.read(), state.q_rad):
                pass
            move = asyncio.create_task(arm.move_joints(nudged(state, 2), speed_scale=0.01))
            while not (await arm.read()).moving:
                pass
            move.cancel()
            while (await arm.read()).active:
                pass
            assert abs((await arm.read()).q_rad[0] - state.q_rad[0]) < 1
            waiting = asyncio.create_task(asyncio.wait_for(read_for_ever(camera), PATIENCE_S))
        with pytest.raises(awp_edge.Closed):
            await waiting

    async def read_for_ever(channel):
        async for _ in channel:
            pass

    asyncio.run(asyncio.wait_for(policy(), PATIENCE_S))


@pytest.mark.parametrize("binding", ["shm", "ws"])
def test_tasks_may_read_one_channel_at_once(instance, binding):
    async def policy():
        async with await aio.connect(state_dir=instance.dir, binding=binding) as robot:
            camera = await robot.camera()
            images = await asyncio.gather(*(camera.read(PATIENCE_S) for _ in range(4)))
            assert len({image.seq for image in images}) == 4

    asyncio.run(policy())


def test_a_task_cancelled_just_too_late_leaves_nothing_behind(instance):
    async def cancel_once(work, finished):
        task = asyncio.create_task(work)
        await asyncio.sleep(0)
        eventually(finished)  # blocks this loop, so the task has not heard of it
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    async def policy():
        others = set(awp_edge._loop._tasks)
        await cancel_once(
            aio.connect(state_dir=instance.dir),
            lambda: any("_maintain" in repr(task) for task in awp_edge._loop._tasks - others),
        )
        async with await aio.connect(state_dir=instance.dir) as robot:
            params = {"q_rad": nudged(await (await robot.arm()).read(), 2), "speed_scale": 0.02}
            await cancel_once(robot.submit("move_joints", params, basis=False), lambda: "executing" in robot.why())
            eventually(lambda: "no action is live" in robot.why())
            assert "cancelled" in robot.why()

    asyncio.run(policy())


def test_a_blocked_event_loop_does_not_feed_the_watchdog(start):
    instance = start(session_watchdog_ms=1000)

    async def policy():
        async with await aio.connect(state_dir=instance.dir) as robot:
            params = {"q_rad": nudged(await (await robot.arm()).read(), 2), "speed_scale": 0.02}
            move = asyncio.create_task(robot.do("move_joints", params, basis=False))
            await asyncio.sleep(0)
            eventually(lambda: "the policy fell silent" in robot.why())
            with pytest.raises(awp_edge.ActionFailed, match="connection_lost"):
                await move

    asyncio.run(policy())


def test_an_action_that_awaits_approval_has_no_basis_to_go_stale(instance):
    with instance.connect() as robot:
        robot.arm().read()
        time.sleep(0.6)
        robot.submit("park")
        assert "approval" in robot.why()


def test_a_submission_that_costs_the_connection_is_given_up(instance, monkeypatch):
    monkeypatch.setattr(awp_edge._params, "_MAX_PARAMS_BYTES", 1 << 20)
    with instance.connect() as robot:
        with pytest.raises(awp_edge.Error, match="each of 3 tries"):
            robot.submit("stop", {"padding": "x" * 300_000})
        robot.do("stop")


def test_bad_input_is_refused_and_the_stream_goes_on(instance):
    with instance.connect() as robot, (arm := robot.arm()).servo() as servo:
        target = nudged(arm.read(), 0.05)
        for bad, why in [(target[:6], "7 numbers"), ([target], "flat"), ([np.nan] * 7, arm.joint_names[0])]:
            with pytest.raises(ValueError, match=why):
                servo.send(bad)
            with pytest.raises(ValueError, match=f"velocity.*{why}"):
                servo.send(target, bad)
        for args, keywords in [((target,) * 3, {}), ((target,), {"speed": target}), ((), {"velocity": target})]:
            with pytest.raises(TypeError, match="velocity=None"):
                servo.send(*args, **keywords)
        with pytest.raises(ValueError, match="not finite"):
            arm.follow(np.full((3, 7), np.inf), 0.1)
        with pytest.raises(ValueError, match="bytes as JSON"):
            arm.follow(np.tile(target, (5000, 1)), 0.001)
        with pytest.raises(awp_edge.Refused, match=arm.joint_names[0]):
            arm.move_joints(nudged(arm.read(), 100))
        with pytest.raises(awp_edge.Error, match="gripper_01"):
            robot.do("gripper_set", {"opening": 1})
        with pytest.raises(awp_edge.Error, match="it has proprio"):
            robot.channel("propio")
        assert servo.seq == 0
        for form in (target.astype(np.float32), list(target), np.repeat(target, 2)[::2], target.astype(">f8")):
            servo.send(form)
            taken = eventually(lambda: (state := arm.read()).setpoint_seq == servo.seq and state)
            assert abs(taken.requested_rad[1] - target[1]) < 1e-6
        eventually(lambda: arrived(arm.read(), target))


def test_values_that_json_lacks_cost_no_connection(instance, caplog):
    with instance.connect() as robot:
        arm = robot.arm()
        assert robot.camera(rate_hz=np.float32(10)).read(PATIENCE_S)
        for bad in (
            lambda: robot.camera(rate_hz=np.nan),
            lambda: robot.submit("stop", {"text": "\ud800"}),
            lambda: robot.submit("stop", deadline_s=1e20),
            lambda: instance.connect(observer=True, task="\ud800"),
        ):
            with pytest.raises(ValueError, match="the params hold"):
                bad()
        with pytest.raises(ValueError, match="step_s"):
            arm.follow([arm.read().q_rad], 0)
        with pytest.raises(TypeError, match="a basis is a frame"):
            robot.submit("stop", basis=5)
        robot.do("stop", basis=False)
    assert "resuming" not in caplog.text


def test_a_stop_during_an_outage_is_delivered_after_it(instance):
    with instance.connect() as robot:
        arm = robot.arm()
        move = robot.submit("move_joints", {"q_rad": nudged(arm.read(), 2), "speed_scale": 0.02}, basis=False)
        robot._core.control.post(robot._core.link.drop, "cut by the test")
        robot.stop()
        assert move.status["state"] == "cancelled"
        stopped_ns = move.status["ts_mono_ns"]  # the channel may still hold a frame from before the outage
        assert not next(state for state in arm if state.ts_mono_ns >= stopped_ns).moving


def test_stop_works_when_a_stale_basis_refuses_actions(instance):
    with instance.connect(embodiments=["arm_01", "gripper_01"]) as robot:
        arm = robot.arm()
        state = arm.read()
        moves = [
            robot.submit("move_joints", {"q_rad": nudged(state, by), "speed_scale": 0.01}, preempt="queue", basis=False)
            for by in (2, -2)  # sooner after each other than the world's rate limit allows
        ]
        robot.do("gripper_set", {"opening": 0.5}, basis=False)
        time.sleep(0.6)
        with pytest.raises(awp_edge.Refused, match="read a fresh frame"):
            robot.submit("stop")
        robot.stop()
        assert [move.status["state"] for move in moves] == ["cancelled"] * 2
        assert not arm.read().moving


def test_ctrl_c_ends_a_wait_and_cancels_the_move(instance):
    with instance.connect() as robot:
        arm = robot.arm()
        state = arm.read()

        def interrupt():
            eventually(lambda: "executing" in robot.why())
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)  # not the thread that waits

        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            arm.move_joints(nudged(state, 2), speed_scale=0.02)
        eventually(lambda: "cancelled" in robot.why())

        slow = robot.channel("arm_state", rate_hz=0.01)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            list(slow)


def test_warming_up_keeps_the_session_but_stalling_loses_the_motion(start):
    instance = start(heartbeat_ms=300, session_watchdog_ms=1000, reconnect_window_ms=1000)
    with instance.connect() as robot:
        arm = robot.arm()
        busy_until = time.monotonic() + 2.5  # longer than a silent session lasts
        while time.monotonic() < busy_until:
            pass
        robot.submit("move_joints", {"q_rad": nudged(arm.read(), 2), "speed_scale": 0.02})
        eventually(lambda: "no action is live" in robot.why())  # why() is no sign of life
        assert "keep_alive()" in robot.why()
        eventually(lambda: not arm.read().moving)
        target = nudged(arm.read(), -0.1)
        assert arrived(arm.move_joints(target, speed_scale=0.03), target)  # waits for longer than the watchdog


def test_a_stream_without_setpoints_says_why_it_ended(start):
    with start(command_watchdog_ms=300).connect() as robot:
        arm = robot.arm()
        with pytest.raises(awp_edge.ActionFailed, match="setpoints stopped coming"):
            servo = arm.servo()
            eventually(lambda: servo.action.done)
            servo.send(arm.read().q_rad)


def test_estop_needs_no_gateway(instance):
    with instance.connect() as robot:
        arm = robot.arm()
        instance.process.send_signal(signal.SIGSTOP)
        try:
            robot.estop()
            eventually(lambda: arm.read().e_stopped)
        finally:
            instance.process.send_signal(signal.SIGCONT)
        eventually(lambda: "estop --release" in robot.why())
        assert "e_stop_engaged" in [event["event"] for event in robot.events()]
        with pytest.raises(awp_edge.Refused, match="--release"):
            arm.servo()


def test_a_dead_predecessor_is_waited_out(start, caplog):
    instance = start(session_watchdog_ms=2000, reconnect_window_ms=2000)
    with instance.connect(), pytest.raises(awp_edge.Refused, match="stop the policy that holds it"):
        instance.connect(patience_s=0)
    script = "import awp_edge, time; robot = awp_edge.connect(); print(flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", script], env=instance.env, stdout=subprocess.PIPE) as predecessor:
        predecessor.stdout.readline()
        threading.Timer(0.5, predecessor.kill).start()
        with instance.connect() as robot:
            assert robot.arm().read(PATIENCE_S)
    assert "another session holds the robot" in caplog.text


@pytest.mark.parametrize("binding", ["shm", "ws", "inline"])
def test_lockstep_gives_each_tick_its_frames(start, binding):
    with start("--mode", "lockstep").connect(binding=binding) as robot:
        arm, camera = robot.arm(), robot.camera()
        target = nudged(arm.read(PATIENCE_S), 0.05)
        move = robot.submit("move_joints", {"q_rad": target})
        while not move.done:
            tick = robot.tick(np.int64(5))
            state = arm.poll()
            assert state.tick == camera.poll().tick == tick
        move.wait()
        assert arrived(state, target) and arm.poll() is None
        with pytest.raises(TimeoutError, match="no frame came on joints"):
            arm.read(timeout=0.01)


def test_the_chunked_example(instance):
    lines = instance.run(sys.executable, ROOT / "examples/chunked_policy.py").splitlines()
    assert max(float(line.split()[-2]) for line in lines if line.startswith("inference")) > 0.1


def test_why_is_the_reason_that_status_gives(start):
    instance = start(max_basis_age_ms=10000)

    def reasons():
        document = json.loads(instance.run(instance.binary, "status", "--json"))
        return {answer["embodiment"]: answer["text"] for answer in document["why"]}

    with instance.connect(embodiments=["arm_01", "gripper_01"]) as robot:
        arm = robot.arm()
        with pytest.raises(awp_edge.Refused, match=r"above its limit.*; ask for a .* \(AWP_ENVELOPE_EXCEEDED\)$"):
            arm.move_joints(nudged(arm.read(), 100))
        told = robot.why().split(" | ")
        assert told == [f"{name}: {text}" for name, text in reasons().items()] + ["no action is live"]
        assert "above its limit" in told[0] and "limit" not in told[1]
        with instance.connect(observer=True) as observer:
            assert observer.why().split(" | ") == [*told[:-1], "this session only observes"]

        instance.process.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: robot.why().startswith("no action is live; the last one: move_joints was refused"))
        finally:
            instance.process.send_signal(signal.SIGCONT)
        arm.move_joints(nudged(arm.read(), 0.02))
        assert "refused" not in robot.why()


def test_a_refusal_with_a_remedy_of_its_own_gets_no_other(start):
    with start(max_basis_age_ms=10000).connect() as robot:
        params = {"q_rad": nudged(robot.arm().read(), 1), "speed_scale": 0.02}
        robot.submit("move_joints", params)
        with pytest.raises(awp_edge.Refused, match=r"another action; wait for that to end[^;]*$"):
            robot.do("move_joints", params, preempt="reject")


def test_unseen_characters_in_a_reason_are_spelt_out(start):
    with start(max_basis_age_ms=10000).connect() as robot:
        arm = robot.arm()
        robot.call("x-awpedge.estop", {"reason": "a\u009b\u202eb"})
        with pytest.raises(awp_edge.Refused) as refusal:
            arm.move_joints(arm.read().q_rad)
        assert r"a\u009b\u202eb" in str(refusal.value) and r"a\u009b\u202eb" in robot.why()
