import gc
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from conftest import PATIENCE_S, eventually
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

import awp_edge
from awp_edge import export


def film_a_move(robot):
    """Has the camera fill many buffers with other pictures."""
    arm, camera = robot.arm(), robot.camera()
    before = camera.read().pixels.copy()
    target = arm.read().q_rad.copy()
    target[0] += 0.5 if target[0] < 0.25 else -0.5
    arm.move_joints(target)
    for _ in range(8):
        after = camera.read().pixels.copy()
    assert (before != after).any()


@pytest.mark.parametrize("binding", ["shm", "ws"])
def test_a_timed_reader_gets_frames_in_order_and_keeps_its_timeout(instance, binding):
    with instance.connect(binding=binding) as robot:
        joints = robot.arm().joints
        joints.timed = True
        seqs = [joints.read(PATIENCE_S).seq for _ in range(100)]
        assert seqs == sorted(set(seqs))
        with pytest.raises(TimeoutError):
            for _ in range(1000):
                joints.read(1e-6)
        assert joints.read(PATIENCE_S).seq > seqs[-1]


def test_a_policy_that_keeps_every_image_gets_copies(instance):
    with instance.connect() as robot:
        camera = robot.camera()
        images = [camera.read() for _ in range(5)]
        assert [image.lent for image in images] == [True, True, False, False, False] and camera.copies == 3
        views = [image.pixels[::2] for image in images]
        copies = [view.copy() for view in views]
        del images
        film_a_move(robot)
        assert all((view == copy).all() for view, copy in zip(views, copies, strict=True))
        with pytest.raises(ValueError, match="read-only"):
            views[0][0] = 0
        with pytest.raises(ValueError, match="WRITEABLE"):
            views[0].setflags(write=True)
        del views
        assert camera.read().lent


@pytest.mark.parametrize("ending", ["close", "rate", "reconnect"])
def test_an_image_outlives_its_channel(instance, ending):
    with instance.connect() as mover, instance.connect(observer=True) as watcher:
        camera = watcher.camera()
        view = camera.read().pixels
        copy = view.copy()
        if ending == "close":
            watcher.close()
        elif ending == "rate":
            watcher.camera(rate_hz=5)
        else:
            watcher._core.control.post(watcher._core.link.drop, "cut by the test")
        while ending != "close" and not camera.read(PATIENCE_S).resync:
            pass
        film_a_move(mover)
    del mover, watcher, camera
    gc.collect()
    assert (view == copy).all()


def test_an_image_outlives_a_session_lost_while_the_policy_was_frozen(start):
    instance = start(heartbeat_ms=300, session_watchdog_ms=1000, reconnect_window_ms=1000)
    script = """if True:
        import awp_edge, os, signal
        robot = awp_edge.connect(observer=True)
        view = robot.camera().read().pixels
        copy = view.copy()
        print(robot.id, flush=True)
        os.kill(os.getpid(), signal.SIGSTOP)
        assert (view == copy).all()
    """
    with subprocess.Popen(
        [sys.executable, "-c", script], env=instance.env, stdout=subprocess.PIPE, text=True
    ) as policy:
        try:
            log = instance.dir / f"audit/{policy.stdout.readline().strip()}.jsonl"
            eventually(lambda: log.exists() and '"kind":"end"' in log.read_text())
            with instance.connect() as mover:
                film_a_move(mover)
        finally:
            policy.send_signal(signal.SIGCONT)
    assert policy.returncode == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_release_its_parents_image(instance):
    with instance.connect() as robot:
        view = robot.camera().read().pixels
        copy = view.copy()
        if (child := os.fork()) == 0:
            del view
            os._exit(0)
        os.waitpid(child, 0)
        film_a_move(robot)
        assert (view == copy).all()


@pytest.mark.parametrize("spin_s", [0, 0.0005])
def test_reading_and_sending_leak_nothing(instance, spin_s):
    with instance.connect() as robot, (arm := robot.arm()).servo() as servo:
        arm.joints.spin_s = spin_s

        def blocks_after(steps):
            for _ in range(steps):
                state = arm.read()
                servo.send(list(state.applied_rad))
                arm.poll()
            gc.collect()
            return sys.getallocatedblocks()

        before = blocks_after(100)
        assert blocks_after(1000) - before < 500


def test_the_death_of_the_world_ends_a_read(start):
    instance = start(session_watchdog_ms=1000, reconnect_window_ms=1000)
    with instance.connect() as robot:
        arm = robot.arm()
        instance.process.kill()
        with pytest.raises(awp_edge.Closed, match="could not be resumed"):
            while arm.read(PATIENCE_S):
                pass


def record(instance):
    with instance.connect() as robot:
        arm = robot.arm()
        for name in ("camera_jpeg", "awp.tf", "proprio"):
            robot.channel(name).read()
        image, state = robot.camera().read(), arm.read()
        with arm.servo() as servo:
            servo.send(state.q_rad, np.full(7, 0.25))
            eventually(lambda: arm.read().setpoint_seq == servo.seq and robot.camera().read())
    log = instance.dir / f"audit/{robot.id}.jsonl"
    eventually(lambda: '"kind":"end"' in log.read_text())
    return log, image, state


def test_a_bundle_becomes_an_mcap_file(start, tmp_path):
    instance = start(tables="[audit]\npayloads = true\n")
    log, image, state = record(instance)
    assert "/camera" in instance.run(sys.executable, "-m", "awp_edge.export", log, tmp_path / "out.mcap")
    with open(tmp_path / "out.mcap", "rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        topics = ["/camera", "/camera_jpeg", "/joints", "/servo_arm_packed", "/awp.tf"]
        last = {channel.topic: message for _, channel, _, message in reader.iter_decoded_messages(topics)}
        _, _, proprio = next(reader.iter_messages(["/proprio"]))
    assert (np.frombuffer(last["/camera"].data, np.uint8).reshape(120, 160, 3) == image.pixels).all()
    assert last["/camera_jpeg"].data.startswith(b"\xff\xd8")
    assert tuple(last["/joints"].name) == state.names and np.allclose(last["/joints"].position, state.q_rad)
    assert last["/servo_arm_packed"].position == list(state.q_rad)
    assert last["/servo_arm_packed"].velocity == [0.25] * 7
    assert last["/awp.tf"].transforms[0].transform.translation.z == 0.08
    assert np.allclose(json.loads(proprio.data)["q_rad"], state.q_rad)

    with pytest.raises(FileExistsError):
        export.to_mcap(log, tmp_path / "out.mcap")
    whole, lines = export.to_mcap(log, tmp_path / "whole.mcap"), log.read_bytes().splitlines(keepends=True)
    second_header = json.dumps(json.loads(lines[0]) | {"part": 2}).encode() + b"\n"
    (tmp_path / log.name).write_bytes(b"".join(lines[:9]) + b'{"kind":"continued","ts_mono_ns":1,"body":{}}\n')
    (tmp_path / f"{log.stem}.part000002.jsonl").write_bytes(second_header + b"".join(lines[9:])[:-9])
    assert export.to_mcap(tmp_path / log.name, tmp_path / "parts.mcap") == whole
    (tmp_path / log.name).write_bytes(b"".join(lines[:9]) + b"junk\n")
    with pytest.raises(awp_edge.Error, match=":10 is not a record"):
        export.to_mcap(tmp_path / log.name, tmp_path / "bad.mcap")
    assert not (tmp_path / "bad.mcap").exists()


def test_a_log_without_payloads_names_the_setting(instance, tmp_path):
    with pytest.raises(awp_edge.Error, match="payloads = true"):
        export.to_mcap(record(instance)[0], tmp_path / "out.mcap")
