"""A forked child, such as a data loader's, and the parent that it must leave alone."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import PATIENCE_S, eventually

PRELUDE = """
import gc, os, sys, time
import awp_edge
from awp_edge import link

def fork(in_child=lambda: None):
    "The child leaves through every `with` block, exit handler and finalizer."
    if (child := os.fork()) == 0:
        in_child()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


def script(text):
    return sys.executable, "-c", PRELUDE + textwrap.dedent(text)


@pytest.mark.parametrize("binding", ["shm", "ws", "inline"])
def test_a_childs_exit_leaves_the_session_alone(instance, binding):
    policy = """
        with awp_edge.connect(binding=sys.argv[1]) as robot, (arm := robot.arm()).servo() as servo:
            link, camera, target = robot._core.link, robot.camera(), arm.read().q_rad + 0.02
            camera.read()
            fork(gc.collect)
            while abs(arm.read(10).q_rad - target).max() > 1e-3:
                servo.send(target)
            assert camera.read(10) and robot._core.link is link and not link.lost
    """
    instance.run(*script(policy), binding, timeout=PATIENCE_S)


def test_a_child_cannot_use_its_parents_session_but_may_have_its_own(instance):
    policy = """
        def meddle():
            for call in (arm.poll, lambda: servo.send(held), robot.stop, servo.action.wait, lambda: robot.do("stop")):
                try:
                    call()
                except awp_edge.Closed as error:
                    print(error)
            with awp_edge.connect(observer=True) as own:
                own.arm().read()

        with awp_edge.connect() as robot, (arm := robot.arm()).servo() as servo:
            held = arm.read().q_rad
            fork(meddle)
            robot.call("world.manifest")
            assert arm.read(10).setpoint_seq == 0
    """
    assert instance.run(*script(policy), timeout=PATIENCE_S).count("must connect for itself") == 5


def test_a_child_does_not_keep_its_dead_parents_connections(instance):
    policy = """
        def sockets():
            return {os.fstat(fd).st_ino for fd in descriptors}

        robot = awp_edge.connect(binding="ws")
        ends = robot._core.link, robot._core.stream
        descriptors = [end._socket.transport.get_extra_info("socket").fileno() for end in ends]
        parents = sockets()
        fork(lambda: print(len(parents & sockets())))
    """
    assert instance.run(*script(policy), timeout=PATIENCE_S) == "0\n"


@pytest.fixture
def link_name():
    name = f"/awp-edge-test.fork.{os.getpid()}"
    yield name
    for path in Path("/dev/shm").glob(f"{name[1:]}*"):
        path.unlink()


def test_a_childs_exit_leaves_a_controllers_link_alone(link_name, start):
    options = f'[arm.options]\nname = "{link_name}"\ntimeout_ms = 5000\n\n[arm.limits]'
    instance = start(replace={'driver = "sim"\nurdf': 'driver = "link"\nurdf', "[arm.limits]": options})
    controller = """
        with awp_edge.connect(observer=True) as robot:
            arm = robot.arm()
        names, rest = (*arm.joint_names, "finger"), [*arm.schema["rest_rad"], 0]

        def follows():
            time.sleep(0.001)
            return (command := controller.exchange(rest, [0] * 8)) and not command.e_stopped

        with link.Controller(sys.argv[1], names, timeout=5) as controller:
            while not follows():
                pass
            fork()
            assert all(follows() for _ in range(200)), controller.why
    """
    with subprocess.Popen([*script(controller), link_name], env=instance.env) as process:
        try:
            release = [instance.binary, "estop", "--release"]
            eventually(lambda: subprocess.run(release, env=instance.env, capture_output=True).returncode == 0)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("end", ["Controller(sys.argv[1], ['joint'])", "Camera(sys.argv[1])"])
def test_a_living_child_does_not_keep_a_closed_link_taken(link_name, end):
    program = f"""
        reading, writing = os.pipe()
        with link.{end}:
            if os.fork() == 0:
                os.close(writing)
                os._exit(len(os.read(reading, 1)))
        link.{end}.close()
    """
    subprocess.run([*script(program), link_name], check=True, timeout=PATIENCE_S)
