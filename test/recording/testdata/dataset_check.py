"""Records through the LeRobot plugin, and reads the converted dataset back with LeRobot."""

import signal
import subprocess
import sys
import time

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot_robot_awp_edge import AwpEdge, AwpEdgeConfig

import awp_edge

binary = sys.argv[1]
recorder = subprocess.Popen([binary, "record", "run.mcap"], stderr=subprocess.PIPE)
recorder.stderr.readline()
robot = AwpEdge(AwpEdgeConfig())
robot.connect()
with awp_edge.connect(observer=True) as marks:
    for outcome, degrees in [("success", 10.0), ("discard", 0.0), ("success", -10.0)]:
        marks.start_episode(f"turn to {degrees}")
        for _ in range(30):
            robot.send_action({next(iter(robot.action_features)): degrees})
            time.sleep(1 / 30)
        seen = robot.get_observation()
        marks.end_episode(outcome)
robot.disconnect()
recorder.send_signal(signal.SIGINT)
assert recorder.wait() == 0
subprocess.run([sys.executable, "-m", "awp_edge.dataset", "run.mcap", "turns"], check=True)

dataset = LeRobotDataset("local/turns", "turns", video_backend="pyav")
last, names = dataset[len(dataset) - 1], dataset.features["observation.state"]["names"]
assert dataset.num_episodes == 2 and len(dataset) >= 56 and last["task"] == "turn to -10.0"
assert dataset.features["action"]["names"] == list(robot.action_features)
assert [*names, "camera"] == list(robot.observation_features)
assert np.isclose(last["action"][0], -10) and np.allclose(last["observation.state"], [seen[n] for n in names], atol=0.5)
assert np.abs(last["observation.images.camera"].permute(1, 2, 0).numpy() * 255 - seen["camera"]).mean() < 6
