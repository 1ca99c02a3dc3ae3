"""The package as users get and place it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, eventually, skip

import awp_edge

NOBODY = 65534
# Imports all that a session needs while the checkout and the interpreter's files are still readable.
AS_NOBODY = f"""
import encodings.idna, concurrent.futures.thread, importlib.metadata, os, sys
import awp_edge
awp_edge.connect(state_dir=sys.argv[1], observer=True).close()
os.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY})
"""
MOVE = """
with awp_edge.connect(binding="shm") as robot:
    arm = robot.arm()
    assert robot.camera().read().lent
    with arm.servo() as servo:
        target = arm.read().q_rad + 0.02
        while abs(arm.read().q_rad - target).max() > 1e-3:
            servo.send(target)
    robot.estop()
    try:
        robot.call("x-awpedge.estop_release")
    except awp_edge.Refused as refusal:
        print(refusal)
    while not arm.read().e_stopped:
        pass
"""


def test_installs_from_git_and_from_a_wheel_and_moves_the_arm(instance, tmp_path):
    source, wheels = tmp_path / "source", tmp_path / "wheels"
    unbuilt = shutil.ignore_patterns("*.so", "*.egg-info", "__pycache__", "*.go")
    for name in ("client", "docs"):
        shutil.copytree(ROOT / name, source / name, ignore=unbuilt)
    for name in ("pyproject.toml", "setup.py", "examples/policy.py"):
        shutil.copy(ROOT / name, source)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
        instance.run("git", *arguments, cwd=source)
    instance.run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip, python = [sys.executable, "-m", "pip", "--disable-pip-version-check"], tmp_path / "venv/bin/python"

    # Installing from a git URL is building this wheel and installing it.
    instance.run(*pip, "wheel", "--no-deps", "--wheel-dir", wheels, f"git+file://{source}")
    (wheel,) = wheels.iterdir()
    assert "-cp310-abi3-" in wheel.name
    instance.run(*pip, "--python", python, "install", "--no-compile", wheel)
    assert "image over shm" in instance.run(python, shutil.move(source / "policy.py", tmp_path), cwd=tmp_path)
    installed = next((tmp_path / "venv").glob("lib/*/site-packages/awp_edge"))
    assert (installed / "py.typed").exists() and (installed / "_native.pyi").exists()

    records = (
        json.loads(line) for log in (instance.dir / "audit").iterdir() for line in log.read_text().split("\n")[:-1]
    )
    assert {record["body"]["binding"] for record in records if record["body"].get("verdict") == "applied"} == {"shm"}
    with instance.connect(observer=True) as robot:
        arm = robot.arm()
        assert not np.array_equal(arm.read().q_rad, arm.schema["rest_rad"])


def test_another_user_needs_agent_group_and_is_no_operator(start):
    if os.geteuid() != 0:
        skip("becoming another user needs root")
    closed, shared = start(), start(tables=f'[network]\nagent_group = "{NOBODY}"\n')
    with pytest.raises(AssertionError, match=r"belongs to another user.*network\.agent_group"):
        closed.run(sys.executable, "-c", AS_NOBODY + MOVE, closed.dir)
    listing = "print([name for name in ('agent', 'operator') if os.access(f'{sys.argv[1]}/{name}', os.X_OK)])"
    output = shared.run(sys.executable, "-c", AS_NOBODY + MOVE + listing, shared.dir)
    assert "AWP_FORBIDDEN" in output and "['agent']" in output


def test_a_container_needs_only_the_agent_folder(instance):
    container = ["unshare", "--map-root-user", "--mount", "--pid", "--ipc", "--fork", "--kill-child"]
    if subprocess.run([*container, "true"]).returncode != 0:
        skip("this user cannot make namespaces")
    with tempfile.TemporaryDirectory() as mounted:
        (Path(mounted) / "agent").mkdir()
        mounts = 'mount --bind "$1/agent" "$2/agent" && mount -t tmpfs none "$1" && mount -t tmpfs none /dev/shm'
        inside = ["sh", "-c", f'{mounts} && AWP_EDGE_STATE_DIR="$2" exec "$3" -c "$4"', "-"]
        arguments = [instance.dir, mounted, sys.executable, f"import awp_edge{MOVE}"]
        assert "AWP_FORBIDDEN" in instance.run(*container, *inside, *arguments)
        with pytest.raises(AssertionError, match="A container needs the host's network"):
            instance.run(*container, "--net", *inside, *arguments)


def test_without_the_socket_frames_fall_back_unless_shm_is_required(instance, tmp_path, caplog):
    (instance.dir / "agent/shm.sock").unlink()
    remote = {"token": instance.token, "state_dir": tmp_path}
    with pytest.raises(awp_edge.Closed, match="binding shm is required, but shm: "):
        awp_edge.connect(instance.url, binding="shm", **remote)
    with awp_edge.connect(instance.url, **remote) as robot:
        assert robot.binding == "ws" and eventually(lambda: "frames fall back to ws" in caplog.text)
        robot.estop()
        arm = robot.arm()
        assert any(state.e_stopped for state in arm)


def test_connecting_names_what_is_wrong(instance, tmp_path):
    with pytest.raises(awp_edge.Closed, match="start one with `awp-edge run`"):
        awp_edge.connect(state_dir=tmp_path)
    with pytest.raises(awp_edge.Closed, match="refused the token"):
        instance.connect(token="wrong")
    with pytest.raises(awp_edge.Error, match="it has arm_01, gripper_01"):
        instance.connect(embodiments=["arm_1"])
    with pytest.raises(ValueError, match="not the URL of a world"):
        instance.connect("127.0.0.1:8710")
