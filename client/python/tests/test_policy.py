"""Slow and remote policies."""

import itertools
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from conftest import PATIENCE_S, ROOT, eventually, skip
from websockets.sync.server import serve

import awp_edge

STEP_S, SPEED_RADPS = 1 / 30, 0.1
PATIENT = {"max_basis_age_ms": 5000, "require_basis": "true"}


def onwards(q_rad, seconds=8):
    """The first joint goes on from where it is."""
    rows = np.tile(q_rad, (round(seconds / STEP_S), 1))
    rows[:, 0] += SPEED_RADPS * STEP_S * np.arange(1, len(rows) + 1)
    return rows


def slow(state, *_):
    time.sleep(0.6)
    return onwards(state.q_rad)


def await_motion(arm):
    eventually(lambda: arm.read().dq_radps[0] > 0.9 * SPEED_RADPS)


def await_rest(arm):
    eventually(lambda: not ((state := arm.read()).moving or state.active))


@pytest.mark.parametrize("parts", [["arm_01"], ["arm_01", "gripper_01"]])
def test_inference_of_600_ms_keeps_the_arm_moving_on_a_true_basis(start, parts):
    instance, seen_ns = start(**PATIENT), []

    def policy(state, image):
        assert image.pixels.shape == (120, 160, 3)
        seen_ns.append(state.ts_mono_ns)
        return slow(state)

    with instance.connect(embodiments=parts) as robot, instance.connect(observer=True) as observer:
        arm, watched = robot.group(*parts) if parts[1:] else robot.arm(), observer.arm()
        with awp_edge.run_policy(arm, policy, STEP_S, [robot.camera()]) as run:
            await_motion(watched)
            speeds = []
            while run.chunks < 5 and not run.done:
                speeds.append(watched.read().dq_radps[0])
        assert min(speeds) > 0 and np.median(speeds) == pytest.approx(SPEED_RADPS, rel=0.1)
        assert run.done and run.late == 0 and run.latency_s >= 0.6 and not arm.read().moving
    log = instance.dir / f"audit/{robot.id}.jsonl"
    eventually(lambda: '"kind":"end"' in log.read_text())
    bases = {int(text.split(",")[0].strip("}")) for text in log.read_text().split('"basis_ts_mono_ns":')[1:]}
    assert len(bases) >= 5 and bases <= set(seen_ns)


def test_by_default_such_a_policy_moves_nothing_and_is_told_the_setting(instance):
    with instance.connect() as robot:
        arm = robot.arm()
        before, run = arm.read(), awp_edge.run_policy(arm, slow, STEP_S, timeout_s=1)
        with pytest.raises(TimeoutError, match=r"answered after \d+ ms, but max_basis_age_ms under \[safety\] is 500"):
            run.wait(PATIENCE_S)
        assert run.chunks == 0 and run.late > 0 and np.array_equal(arm.read().applied_rad, before.applied_rad)


def test_a_long_warm_up_costs_only_its_chunk(start):
    calls = itertools.count()

    def policy(state):
        time.sleep(0 if next(calls) else 3)  # more steps than a chunk may have rows
        return np.tile(state.applied_rad, (1200, 1))

    with start(max_basis_age_ms=1000).connect() as robot, awp_edge.run_policy(robot.arm(), policy, 0.001) as run:
        eventually(lambda: run.chunks or run.done)
        assert run.chunks and run.late


def test_a_period_that_would_always_time_out_is_refused(instance):
    with instance.connect() as robot:
        for period_s in (3, np.inf, np.nan):
            with pytest.raises(ValueError, match="period_s"):
                awp_edge.run_policy(robot.arm(), slow, STEP_S, period_s=period_s, timeout_s=2)


def test_an_older_basis_is_declared_and_logged_as_outside_the_robotics_profile(start, capfd):
    with start(**PATIENT).connect() as robot:
        assert robot.manifest["safety_policy"]["max_basis_age_ms"] == 5000
    assert "outside the robotics profile" in capfd.readouterr().err


def test_a_policy_that_has_finished_gets_its_last_chunk_played_out(start):
    with start(**PATIENT).connect() as robot:
        arm = robot.arm()
        answers = iter([chunk := onwards(arm.read().q_rad, 0.5), None])
        awp_edge.run_policy(arm, lambda _: next(answers), STEP_S).wait(PATIENCE_S)
        assert np.allclose(arm.read().applied_rad, chunk[-1], atol=1e-3)


def test_a_policy_that_fails_or_falls_silent_stops_the_arm_and_says_why(start):
    never = threading.Event()
    with start(**PATIENT).connect() as robot:
        arm = robot.arm()
        for fail, error, why in (
            (lambda: 1 / 0, ZeroDivisionError, "division"),
            (lambda: sys.exit("enough"), SystemExit, "enough"),
            (lambda: [[0.0]], ValueError, "shape"),
            (lambda: np.full((3, 7), np.nan), ValueError, "not finite"),
            (never.wait, TimeoutError, "no answer from the policy came within timeout_s, 1 s"),
        ):
            calls = itertools.count()

            def policy(state, fail=fail, calls=calls):
                return fail() if next(calls) else onwards(state.q_rad, 20)

            with pytest.raises(error, match=why), awp_edge.run_policy(arm, policy, STEP_S, timeout_s=1) as run:
                eventually(lambda: run.done)  # so it is the block's end that raises
                assert run.chunks == 1 and not arm.read().moving and "cancelled" in robot.why()
    never.set()


@pytest.mark.parametrize("stop", ["stop", "estop"])
def test_an_answer_that_comes_after_a_stop_moves_nothing(start, stop):
    answer, calls = threading.Event(), itertools.count()

    def policy(state):
        if next(calls):
            answer.wait()
        return onwards(state.q_rad)

    with start(**PATIENT).connect() as robot:
        arm = robot.arm()
        run = awp_edge.run_policy(arm, policy, STEP_S)
        await_motion(arm)
        getattr(robot, stop)()
        answer.set()
        with pytest.raises(awp_edge.Error, match=r"was stopped|e-stop"):
            run.wait(PATIENCE_S)
        await_rest(arm)
        assert run.chunks == 1


def test_waiting_for_a_stuck_policy_does_not_feed_the_watchdog(start):
    never, calls = threading.Event(), itertools.count()
    with start(**PATIENT, heartbeat_ms=500, session_watchdog_ms=1500).connect() as robot:
        run = awp_edge.run_policy(
            robot.arm(), lambda state: never.wait() if next(calls) else onwards(state.q_rad, 20), STEP_S, timeout_s=99
        )
        with pytest.raises(awp_edge.ActionFailed, match="connection_lost"):
            run.wait(PATIENCE_S)
    never.set()


@pytest.mark.parametrize(
    ("ending", "why"),
    [("ctrl-c", "KeyboardInterrupt"), ("error", "out of memory"), ("silence", "no answer from the policy")],
)
def test_the_example_follows_an_openpi_server_until_something_ends_it(start, ending, why):
    try:
        from openpi_client import msgpack_numpy
    except ImportError:
        skip("openpi-client is not installed; `scripts/test setup` installs it")
    instance, ended, prompts = start(**PATIENT, heartbeat_ms=1000, session_watchdog_ms=3000), threading.Event(), []

    def answer(connection):
        connection.send(msgpack_numpy.packb({}))
        for message in connection:
            observation = msgpack_numpy.unpackb(message)
            prompts.append((observation["prompt"], observation["observation/image"].shape))
            if not ended.is_set():
                time.sleep(0.6)
                actions = onwards(observation["observation/state"], 20).astype(np.float32)
                connection.send(msgpack_numpy.packb({"actions": actions}))
            elif ending == "error":
                connection.send("out of memory")

    with serve(answer, "127.0.0.1", 0, max_size=None) as server, instance.connect(observer=True) as observer:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = map(str, server.socket.getsockname())
        command = [sys.executable, ROOT / "examples/remote_policy.py", *address, "wave"]
        with subprocess.Popen(command, env=instance.env | {"no_proxy": "*"}, stderr=subprocess.PIPE) as program:
            try:
                await_motion(observer.arm())
                eventually(lambda: len(prompts) > 2)
                ended.set()
                if ending == "ctrl-c":
                    program.send_signal(signal.SIGINT)
                assert why in program.communicate(timeout=PATIENCE_S)[1].decode()
            finally:
                program.kill()
        assert not observer.arm().read().moving and set(prompts) == {("wave", (120, 160, 3))}


def test_a_stream_at_5_hz_is_told_which_setting_stops_it(start, capfd):
    instance, told = start(command_watchdog_ms=200), "command_watchdog_ms under [safety] is 200"
    with instance.connect() as robot:
        arm = robot.arm()
        with pytest.raises(awp_edge.ActionFailed) as failure, arm.servo() as servo:
            for _ in range(100):
                servo.send(arm.read().applied_rad)
                time.sleep(0.2)
        assert told in str(failure.value) and told in instance.run(instance.binary, "status")
        assert told in robot.why()
    eventually(lambda: told in capfd.readouterr().err)
