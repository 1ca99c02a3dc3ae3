"""Stops that an interrupt, a log or another session must not delay or lose."""

import asyncio
import logging
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import awp
import pytest
from conftest import PATIENCE_S, eventually

import awp_edge
from awp_edge import aio


def slow_chunk(state):
    """Takes a minute."""
    target = state.q_rad.copy()
    target[0] += 2
    return [target], 60


@pytest.mark.parametrize(
    ("scenario", "binding"),
    [
        *((scenario, binding) for scenario in ("reads", "signals") for binding in ("shm", "ws", "inline")),
        ("task_reads", "shm"),
        ("task_reads", "ws"),
        ("first_reads", "shm"),
        ("waits", "shm"),
        ("stops", "shm"),
    ],
)
def test_an_interrupt_or_a_stop_may_come_at_any_point(instance, scenario, binding):
    instance.run(sys.executable, Path(__file__).with_name("interrupted_policy.py"), scenario, binding)


def test_a_stop_covers_an_action_that_is_being_composed(instance):
    with instance.connect() as robot:
        (target,), _ = slow_chunk(robot.arm().read())

        class Interrupted:
            def tolist(self):
                robot.stop()  # as a signal handler would
                return target.tolist()

        with pytest.raises(awp_edge.Stopped):
            robot.submit("move_joints", {"q_rad": Interrupted(), "speed_scale": 0.01}, basis=False)
        assert "no action is live" in robot.why()


def test_ctrl_c_in_wait_cancels_the_action_and_a_timeout_does_not(instance):
    with instance.connect() as robot:
        arm = robot.arm()
        chunk = arm.follow(*slow_chunk(arm.read()))
        with pytest.raises(TimeoutError):
            chunk.wait(0.05)
        robot.call("world.manifest")  # a cancel would have gone ahead of it
        assert "executing" in robot.why()

        def interrupt():
            eventually(lambda: sys._current_frames()[threading.main_thread().ident].f_code.co_name in ("run", "wait"))
            signal.raise_signal(signal.SIGINT)

        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, interrupt).start()
            chunk.wait()
        with pytest.raises(awp_edge.ActionFailed, match="cancelled"):
            chunk.wait(10)
        assert not arm.read().moving


def test_ctrl_c_in_an_awaited_wait_cancels_the_action_and_a_timeout_does_not(instance):
    async def policy():
        async with await aio.connect(state_dir=instance.dir) as robot:
            arm = await robot.arm()
            chunk = await arm.follow(*slow_chunk(await arm.read()))
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(chunk.wait(), 0.05)
            await robot.call("world.manifest")  # a cancel would have gone ahead of it
            assert "executing" in robot.why()

            asyncio.get_running_loop().call_later(0.05, signal.raise_signal, signal.SIGINT)
            with pytest.raises(asyncio.CancelledError):
                await chunk.wait()
            with pytest.raises(awp_edge.ActionFailed, match="cancelled"):
                await chunk.wait(10)

    asyncio.run(policy())


@pytest.mark.parametrize("call", ["cancel", "stop", "close"])
def test_cancelling_every_task_stops_the_arm(instance, call):
    async def policy():
        async with await aio.connect(state_dir=instance.dir) as robot:
            arm = await robot.arm()
            chunk = await arm.follow(*slow_chunk(await arm.read()))
            caller = asyncio.create_task(getattr(chunk if call == "cancel" else robot, call)())
            await asyncio.sleep(0)
            for task in asyncio.all_tasks() - {asyncio.current_task()}:  # as asyncio.run does after Ctrl-C
                task.cancel()
            await asyncio.wait([caller])
            with pytest.raises(awp_edge.ActionFailed, match="cancelled"):
                await chunk.wait(10)

    asyncio.run(policy())


def test_ctrl_c_does_not_cost_an_e_stop(instance, monkeypatch):
    def ctrl_c(*_):
        raise KeyboardInterrupt

    with instance.connect() as robot:
        arm = robot.arm()
        monkeypatch.setattr(awp_edge._address, "dial", ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            robot.estop()
        eventually(lambda: arm.read().e_stopped)


def test_a_stop_does_not_wait_for_another_sessions_connect(instance, monkeypatch):
    checking, stopped, check = threading.Event(), threading.Event(), awp.schema.errors

    def slow_check(*arguments):
        checking.set()
        stopped.wait(PATIENCE_S)
        return check(*arguments)

    with instance.connect() as robot, ThreadPoolExecutor() as pool:
        arm = robot.arm()
        chunk = arm.follow(*slow_chunk(arm.read()))
        monkeypatch.setattr(awp.schema, "errors", slow_check)  # the manifest's check is most of a connect
        other = pool.submit(instance.connect, observer=True)
        try:
            assert checking.wait(PATIENCE_S)
            pool.submit(robot.stop).result(10)
        finally:
            stopped.set()
        assert chunk.status["state"] == "cancelled"
        other.result().close()


def test_sessions_one_after_another_share_a_thread(instance):
    def threads_after_sessions():
        instance.connect(observer=True).close()
        with pytest.raises(awp_edge.Closed):
            instance.connect(token="wrong")
        return [thread for thread in threading.enumerate() if thread.name == "awp-edge"]

    assert threads_after_sessions() == threads_after_sessions()


def test_a_stop_does_not_wait_for_a_log_handler(instance):
    handler, logger = logging.StreamHandler(), logging.getLogger("awp_edge")
    with instance.connect() as robot, ThreadPoolExecutor() as pool:
        arm = robot.arm()
        chunk = arm.follow(*slow_chunk(arm.read()))
        logger.addHandler(handler)
        try:
            with handler.lock:  # as when a signal arrives while the policy logs
                robot._core.control.post(robot._core.link.drop, "cut by the test")
                pool.submit(robot.stop).result(10)
        finally:
            logger.removeHandler(handler)
        assert chunk.status["state"] == "cancelled"
