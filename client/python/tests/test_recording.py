"""`awp-edge record`, as the mcap package reads it."""

import asyncio
import io
import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import pytest
from conftest import PATIENCE_S, eventually
from mcap.reader import NonSeekingReader, make_reader
from mcap_ros2.decoder import DecoderFactory
from PIL import Image

import awp_edge
from awp_edge import aio, dataset, export, features
from awp_edge._episodes import Incomplete, Recording

SENSORS = "".join(
    f'[[sensor]]\nid = "{id}"\ndriver = "sim"\ndtype = "{dtype}"\nshape = {shape}\nrate_hz = 50\n'
    for id, dtype, shape in [("force", "float64", [6]), ("touch", "uint16", [2, 3])]
)


class Recorder:
    def __init__(self, instance, path, *arguments, **options):
        self.path, command = path, [instance.binary, "record", path, "--json", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, env=instance.env, **pipes, **options)
        assert self.process.stderr.readline().startswith("recording: 0 s")

    def finish(self, code=0):
        report, self.errors = self.process.communicate(timeout=PATIENCE_S)
        assert self.process.returncode == code, self.errors
        return json.loads(report)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish()


def read(path):
    """Each topic's times, decoded messages and bytes. The index and the data must agree."""
    topics, decoders = defaultdict(list), DecoderFactory()
    with open(path, "rb") as file:
        reader = make_reader(file, validate_crcs=True)
        for schema, channel, message in reader.iter_messages():
            decode = decoders.decoder_for(channel.message_encoding, schema) or json.loads
            topics[channel.topic].append((message.log_time, decode(message.data), message.data))
        count = reader.get_summary().statistics.message_count
        file.seek(0)
        assert count == sum(map(len, topics.values())) == len(list(NonSeekingReader(file, True).iter_messages()))
    return topics


def bodies(topics, name):
    return [body for _, body, _ in topics[name]]


def ticks(instance):
    return json.loads(instance.run(instance.binary, "status", "--json"))["arms"][0]["ticks"]


def test_a_recording_holds_every_tick_with_pictures_actions_and_episodes(start, tmp_path):
    instance = start(tables=SENSORS)
    recorder = Recorder(instance, tmp_path / "run.mcap")
    first_tick = ticks(instance)
    with instance.connect() as robot:
        arm, picture = robot.arm(), robot.camera().read(PATIENCE_S).pixels.copy()
        assert robot.start_episode("reach")
        goal = arm.read(PATIENCE_S).q_rad + np.eye(7)[0] * 0.3
        with arm.servo() as servo:
            eventually(lambda: servo.send(goal) or abs(arm.read(PATIENCE_S).q_rad[0] - goal[0]) < 1e-3)
        assert robot.end_episode("failure")
        robot.start_episode("unfinished")
        robot.estop()
        eventually(lambda: any(event["event"] == "e_stop_engaged" for event in robot.events()))
    last_tick = ticks(instance)
    report, topics = recorder.stop(), read(recorder.path)

    assert report["messages"] == {name: len(messages) for name, messages in topics.items()}
    assert (report["dropped"], report["episodes"], report["bytes"]) == ({}, 2, recorder.path.stat().st_size)
    assert len(topics["/joints"]) >= last_tick - first_tick
    assert {"/joints.gripper_01/command", "/awp.tf", "/arm_state"} < topics.keys()
    assert not {"/camera", "/proprio"} & topics.keys()
    assert abs(topics["/joints"][-1][0] - time.time_ns()) < PATIENCE_S * 1e9
    limited = next(each for each in bodies(topics, "/joints/command") if each.limit[0])
    assert limited.requested[0] == goal[0] > limited.applied[0] and limited.status & 8
    assert bodies(topics, "/joints")[-1].position == pytest.approx(goal, abs=2e-3)
    assert np.abs(np.asarray(Image.open(io.BytesIO(bodies(topics, "/camera_jpeg")[0].data)), int) - picture).mean() < 4
    assert [dim.size for dim in bodies(topics, "/touch")[0].layout.dim] == [2, 3]
    assert len(bodies(topics, "/force")[0].data) == 6
    marks = [{"task": "reach"}, {"outcome": "failure"}, {"task": "unfinished"}, {"outcome": "interrupted"}]
    assert bodies(topics, "/control/episode") == [mark | {"session": robot.id} for mark in marks]
    assert "action.submit" in [message.get("method") for message in bodies(topics, "/control/agent")]
    told = json.dumps(bodies(topics, "/control/world"))
    assert "e_stop_engaged" in told and '"session_token": "[redacted' in told


def test_a_lockstep_recording_equals_the_export_of_its_bundle(start, tmp_path):
    instance = start("--mode", "lockstep", tables=SENSORS + "[audit]\npayloads = true\n")
    channels = ["joints", "camera", "force", "touch", "awp.tf"]
    recorder = Recorder(instance, tmp_path / "run.mcap", "--raw", "--channels", ",".join(channels))
    with instance.connect(subscribe=["joints_full"]) as robot:
        goal = robot.arm().read(PATIENCE_S).q_rad + 0.1
        for name in channels[1:]:
            robot.channel(name).read(PATIENCE_S)
        robot.submit("move_joints", {"q_rad": goal})
        robot.tick(20)
    recorder.stop()
    log = instance.dir / f"audit/{robot.id}.jsonl"
    eventually(lambda: log.exists() and b'"kind":"end"' in log.read_bytes())
    export.to_mcap(log, tmp_path / "export.mcap")
    recorded, exported = read(recorder.path), read(tmp_path / "export.mcap")
    assert {name for name in recorded if "control" not in name} == {f"/{n}" for n in [*channels, "joints/command"]}
    for name in [*channels, "joints/command"]:

        def timeless(topics, name=f"/{name}"):
            return [data.replace(np.array(divmod(ns, 10**9), "<u4").tobytes(), b"") for ns, _, data in topics[name]]

        assert len(timeless(recorded)) == 21 and timeless(recorded) == timeless(exported), name


def test_a_killed_recorder_leaves_a_whole_file(instance, tmp_path):
    recorder = Recorder(instance, tmp_path / "run.mcap")
    eventually(lambda: recorder.process.stderr.readline() and recorder.path.stat().st_size > 500_000)
    recorder.process.kill()
    recorder.process.communicate()
    assert len(read(recorder.path)["/joints"]) > 100


def test_a_file_that_cannot_grow_stays_whole(instance, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    recorder = Recorder(instance, tmp_path / "run.mcap", preexec_fn=limit)
    report = recorder.finish(code=1)
    assert "readable up to there" in recorder.errors and "file too large" in recorder.errors
    assert report["messages"] == {name: len(messages) for name, messages in read(recorder.path).items()}
    assert report["bytes"] == recorder.path.stat().st_size


def test_a_stalled_recorder_counts_its_drops_and_keeps_the_joints(start, tmp_path):
    instance = start(replace={"640": "1920", "480": "1080"})
    recorder = Recorder(instance, tmp_path / "run.mcap", "--raw", "--channels", "camera,joints")

    def captured():
        return json.loads(instance.run(instance.binary, "status", "--json"))["cameras"][0]["captures"]

    recorder.process.send_signal(signal.SIGSTOP)
    before = captured()
    eventually(lambda: captured() > before + 40)  # about 10 may wait
    recorder.process.send_signal(signal.SIGCONT)
    report = recorder.stop()
    with open(recorder.path, "rb") as file:
        gaps = [json.loads(message.data) for _, _, message in make_reader(file).iter_messages(["/control/gap"])]
    os.unlink(recorder.path)
    assert report["dropped"] == {"/camera": sum(gap["lost_records"] for gap in gaps)}
    assert report["dropped"]["/camera"] + report["messages"]["/camera"] >= 40


def test_a_recording_ends_after_its_duration_or_with_its_instance(instance, tmp_path):
    assert Recorder(instance, tmp_path / "short.mcap", "--duration", "300ms").finish()["seconds"] >= 0.3
    for arguments, reason in [(["short.mcap"], "file exists"), (["new.mcap", "--channels", "x"], "channels are")]:
        refused = subprocess.run(
            [instance.binary, "record", *arguments], cwd=tmp_path, env=instance.env, capture_output=True, text=True
        )
        assert refused.returncode == 1 and reason in refused.stderr
    assert read(tmp_path / "short.mcap") and not (tmp_path / "new.mcap").exists()
    recorder = Recorder(instance, tmp_path / "run.mcap")
    instance.process.terminate()
    assert recorder.finish(code=1)["bytes"] == recorder.path.stat().st_size
    assert "the instance has ended" in recorder.errors and instance.process.wait(PATIENCE_S) == 0


def test_marks_alternate_and_say_that_nothing_records(instance):
    async def mark():
        async with await aio.connect(state_dir=instance.dir) as robot:
            with pytest.raises(awp_edge.Error, match="started no episode"):
                await robot.end_episode()
            assert await robot.start_episode("reach") is False
            with pytest.raises(awp_edge.Error, match="has not ended"):
                await robot.start_episode("reach")
            with pytest.raises(awp_edge.Error, match="outcome is one of"):
                await robot.end_episode("interrupted")
            assert await robot.end_episode() is False

    asyncio.run(mark())
    token = (instance.dir / "operator/observer-token").read_text().strip()
    with instance.connect(observer=True, token=token) as observer, pytest.raises(awp_edge.Error, match="cannot mark"):
        observer.start_episode("reach")


@pytest.fixture
def demonstrations(start, tmp_path):
    """Three episodes of ten steps, in which step k asks joint 1 for k + 1 hundredths of a radian."""
    instance = start("--mode", "lockstep", tables=SENSORS)
    recorder = Recorder(instance, tmp_path / "run.mcap")
    with instance.connect(admin=["reset"]) as robot:
        rest = robot.arm().read(PATIENCE_S).applied_rad.copy()
        for outcome in ["success", "discard", "success"]:
            robot.call("world.reset")
            robot.start_episode("turn")
            for k in range(10):
                robot.submit("setpoint", {"values": rest + np.eye(7)[0] * (k + 1) / 100})
                robot.tick(2)
            robot.end_episode(outcome)
    recorder.stop()
    return recorder.path


def test_each_step_pairs_an_observation_with_the_answer_to_it(demonstrations):
    with open(demonstrations, "rb") as file:
        recording = Recording(demonstrations, file)
        layout = dataset._Layout(recording, features.joints(recording.manifest), ["force"], "requested")
        episodes = recording.episodes()
        assert [episode.outcome for episode in episodes] == ["success", "discard", "success"]
        assert list(layout.action)[-1] == "finger.pos" and list(layout.observation)[-2:] == ["force.5", "camera"]
        for episode in episodes:
            frames = list(layout.frames(episode, 25))
            assert [frame["action"][0] for frame in frames] == pytest.approx(np.degrees(np.arange(1, 11) / 100))
            assert abs(frames[0]["observation.state"][0]) < 0.1 < frames[-1]["observation.state"][0]
            assert frames[0]["observation.images.camera"].shape == (120, 160, 3)
        with pytest.raises(Incomplete, match="silent"):
            episodes[-1].start_ns -= 5 * 10**9
            list(layout.frames(episodes[-1], 25))


def test_a_base_is_a_feature_only_if_named_as_in_the_plugin(start):
    with start(tables='[[base]]\nid = "base_01"\ndriver = "sim"\n').connect() as robot:
        assert {joint.embodiment for joint in features.joints(robot.manifest).values()} == {"arm_01", "gripper_01"}
        assert features.joints(robot.manifest, ["base_01"])


def test_the_dataset_command_explains_a_refusal(demonstrations, tmp_path):
    (tmp_path / "cut.mcap").write_bytes(demonstrations.read_bytes()[:-100])
    for arguments, reason in [
        ([demonstrations, "new", "--outcomes", "failure"], "no episode ends in failure"),
        ([demonstrations, "new", "--embodiments", "leg"], "arm_01"),
        ([demonstrations, tmp_path], "exists already"),
        (["cut.mcap", "new"], "no whole recording"),
    ]:
        command = [sys.executable, "-m", "awp_edge.dataset", *arguments]
        refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert refused.returncode == 1 and reason in refused.stderr and "Traceback" not in refused.stderr
    assert not (tmp_path / "new").exists()
