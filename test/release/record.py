"""Has a release fill a state directory, for scripts/freeze-release. Usage: record.py BINARY FOLDER

FOLDER has robot.toml. It gets state.tar.gz, and reports.json with what the release says of each log in there.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import awp_edge

BINARY, FOLDER = sys.argv[1], Path(sys.argv[2])
PATIENT = "[safety]\nlease_ms = 5000\nservo_hang_ms = 30000\ncommand_watchdog_ms = 2000\nsession_watchdog_ms = 3000\n"
PAYLOADS = "[audit]\npayloads = true\n"
AUDIT_DELAY_S = 1


@contextlib.contextmanager
def world(state: Path, mode: str, tables: str) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        print((FOLDER / "robot.toml").read_text(), PATIENT, tables, sep="\n", file=config, flush=True)
        command = [BINARY, "run", config.name, "--listen", "127.0.0.1:0", "--mode", mode, "--state-dir", str(state)]
        with subprocess.Popen(command) as process:
            try:
                while not (state / "agent/instance.json").exists() and process.poll() is None:
                    time.sleep(0.05)
                yield process
            finally:
                process.terminate()


def pose(x: float, y: float, z: float) -> dict[str, Any]:
    return {"pose": {"frame": "base", "p_m": [x, y, z], "q": [0, 0, 0, 1]}}


def lockstep(state: Path) -> None:
    """Each kind of action, and of ending one, from a first state in which the arm still brakes."""
    bodies, admin = ["arm_01", "gripper_01"], ["snapshot", "restore", "reset"]
    with awp_edge.connect(state_dir=state, embodiments=bodies, admin=admin, subscribe=["joints"]) as robot:
        robot.submit("move_to_pose", pose(0.3, 0.2, 0.5))
        robot.tick(12)
    (first,) = state.glob("audit/*.jsonl")

    channels = ["joints", "proprio", "arm_state", "gripper_state"]
    with awp_edge.connect(state_dir=state, embodiments=bodies, admin=admin, subscribe=channels) as robot:

        def finish(action: awp_edge.Action) -> None:
            while not action.done:
                robot.tick(5)
            action.wait()

        arm = robot.arm()
        finish(robot.submit("move_joints", {"q_rad": [0.2, -0.3, 0.1, 1.7, 0.1, 1.6, 0.2], "speed_scale": 1}))
        finish(robot.submit("gripper_set", {"opening": 0.6}))
        snapshot = robot.call("world.snapshot")
        here = arm.read()
        target = pose(*(here.tool_position_m + np.array([0.02, -0.03, 0.02])))
        target["pose"]["q"] = here.tool_orientation_xyzw.tolist()
        finish(robot.submit("move_to_pose", target))

        ramp = np.outer(np.arange(1, 9), [0.02, 0, 0, -0.01, 0, 0, 0.03])
        arm.follow(arm.read().q_rad + ramp, 0.05)
        robot.tick(8)
        finish(arm.follow(arm.read().q_rad - ramp, 0.05))

        move = robot.submit("move_joints", {"q_rad": [-1, -0.3, 0, 1.7, 0, 1.6, 0]})
        robot.tick(10)
        move.cancel()
        while not move.done:
            robot.tick(2)

        robot.call("world.restore", snapshot)
        robot.submit("move_to_pose", pose(0.3, -0.2, 0.4), basis=False)
        robot.tick(10)
        finish(robot.submit("stop", basis=False))
        robot.tick(10)
        robot.call("world.reset")
        robot.camera(), robot.channel("awp.tf")
        robot.tick(3)
    first.unlink()


def stream(robot: awp_edge.Session) -> None:
    """Lockstep has no command channels, so setpoints are in the other logs."""
    arm = robot.arm()
    robot.camera().read()
    target = arm.read().q_rad + 0.01
    with arm.servo() as servo:
        for _ in range(20):
            servo.send(target)
            arm.read()


with tempfile.TemporaryDirectory() as directory:
    state = Path(directory)
    reports: dict[str, dict[str, Any]] = {}

    def verify(name: str) -> None:
        known = {report["session_id"] for report in reports.values()}
        (log,) = (log for log in state.glob("audit/*.jsonl") if log.stem not in known)
        reports[name] = json.loads(subprocess.check_output([BINARY, "audit", "verify", "--json", log]))
        del reports[name]["files"]

    with world(state, "lockstep", PAYLOADS):
        lockstep(state)
    verify("lockstep")
    with world(state, "streaming", PAYLOADS), awp_edge.connect(state_dir=state) as robot:
        stream(robot)
    verify("streaming")
    with world(state, "streaming", "") as process:
        with awp_edge.connect(state_dir=state) as robot:
            stream(robot)
        time.sleep(AUDIT_DELAY_S)
        process.kill()  # so that it leaves all its files
        process.wait()
    verify("plain")

    (FOLDER / "reports.json").write_text(json.dumps(reports, indent=2) + "\n")
    anonymous = ["--owner=0", "--group=0", "--numeric-owner"]
    subprocess.check_call(["tar", "-czf", FOLDER / "state.tar.gz", *anonymous, "-C", state, "."])
