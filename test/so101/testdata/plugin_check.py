"""Runs one check of the plugin with the real lerobot package: plugin_check.py FOLDER CHECK [ARGUMENT...]."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from lerobot_robot_awp_edge import AwpEdge, AwpEdgeConfig

import awp_edge

FOLDER = Path(sys.argv[1])
JOINTS = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"
KEYS = [f"{side}_{joint}.pos" for side in ("left", "right") for joint in JOINTS]


def pose(robot):
    observation = robot.get_observation()
    return np.array([observation[key] for key in robot.action_features])


def arrive(robot, goal, tolerance=0.1, send=False):
    deadline = time.monotonic() + 30
    while not np.allclose(seen := pose(robot), goal, atol=tolerance):
        assert time.monotonic() < deadline, (seen, goal)
        if send:
            robot.send_action(dict(zip(robot.action_features, goal, strict=True)))


def refusal(kind, call):
    try:
        call()
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")


def record_and_replay(left_port, left_calibration, right_port, right_calibration):
    from lerobot.datasets import LeRobotDataset

    def run(command, *flags):
        dataset = "--dataset.repo_id=local/two", f"--dataset.root={FOLDER}/two", "--play_sounds=false"
        subprocess.run([Path(sys.executable).with_name(command), "--robot.type=awp_edge", *dataset, *flags], check=True)

    shutil.copy(left_calibration, FOLDER / "pair_left.json")
    shutil.copy(right_calibration, FOLDER / "pair_right.json")
    run(
        "lerobot-record",
        *("--robot.sensors=[wrist]", "--teleop.type=bi_so_leader", "--teleop.id=pair"),
        *(f"--teleop.left_arm_config.port={left_port}", f"--teleop.right_arm_config.port={right_port}"),
        *(f"--teleop.calibration_dir={FOLDER}", "--dataset.single_task=follow", "--dataset.num_episodes=1"),
        *("--dataset.episode_time_s=4", "--dataset.fps=15", "--dataset.push_to_hub=false"),
    )
    (root,) = FOLDER.glob("two*")
    dataset = LeRobotDataset("local/two", root)
    assert dataset.features["observation.state"]["names"] == [*KEYS, "wrist.0", "wrist.1"]
    last = dataset[len(dataset) - 1]
    led = last["action"].numpy()
    assert last["observation.images.front"].shape == (3, 64, 64)
    assert np.allclose(last["observation.state"][:12], led, atol=0.5), last
    assert led[0] > 20 and led[6] < -20 and abs(led[5] - led[11]) > 3, led

    with AwpEdge(AwpEdgeConfig(may_reset=True)) as robot:
        robot.reset_world()
        assert (np.abs(pose(robot) - led)[[0, 5, 6, 11]] > 10).all()
    run("lerobot-replay", "--dataset.episode=0")
    with AwpEdge(AwpEdgeConfig()) as robot:
        arrive(robot, led, tolerance=0.5)


def chunks():
    assert "one for each of" in refusal(ValueError, AwpEdge(AwpEdgeConfig(max_relative_target={"x": 1})).connect)
    assert "['wrist']" in refusal(ValueError, AwpEdge(AwpEdgeConfig(sensors=["nose"])).connect)
    assert list(AwpEdge(AwpEdgeConfig(embodiments=["right"])).action_features) == [f"{j}.pos" for j in JOINTS[:5]]
    with AwpEdge(AwpEdgeConfig(max_relative_target=5.0)) as robot:
        assert list(robot.action_features) == KEYS
        assert "action_features" in refusal(AttributeError, lambda: robot.bus) and not hasattr(robot, "bus")
        assert robot.session.channel("joints_full").read().dq_radps.size
        rest = pose(robot)
        assert robot.send_action({"right_shoulder_pan.pos": 90}) == {"right_shoulder_pan.pos": rest[6] + 5}
        arrive(robot, start := rest + 5 * np.eye(12)[6])

        assert "finite" in refusal(ValueError, lambda: robot.send_chunk([[np.nan] * 12], 10))
        pose(robot)
        robot.send_chunk([start - 90] * 4, fps=2).wait(30)  # the servo plays it with no further call
        arrive(robot, start - 20)
        robot.send_chunk([start - 20] * 40, fps=2)
        arrive(robot, rest, send=True)

        pose(robot)
        running = robot.send_chunk([rest] * 40, fps=2)
        robot.session.estop()
        refusal(awp_edge.ActionFailed, running.wait)
        assert "e-stop" in refusal(awp_edge.Error, lambda: robot.send_chunk([rest], 2))


def metres():
    with AwpEdge(AwpEdgeConfig()) as robot:
        arrive(robot, [10, *pose(robot)[1:7], 0.01], tolerance=1e-4, send=True)
        assert np.allclose(robot.session.arm().read().q_rad[[0, 7]], [np.radians(10), 0.01], atol=1e-4)


globals()[sys.argv[2]](*sys.argv[3:])
