"""Drives the arm from an openpi server: remote_policy.py HOST PORT PROMPT. Start `awp-edge run` first.

Ctrl-C, an error or a silent server stops the arm. The keys, the rate and the meaning of the actions
are those that the model was trained with; here the actions are joint positions at 30 Hz.
"""

import sys
from typing import Any

from openpi_client.websocket_client_policy import WebsocketClientPolicy

import awp_edge

host, port, prompt = sys.argv[1:]
server = WebsocketClientPolicy(host, int(port))


def policy(state: awp_edge.JointState, image: awp_edge.Image) -> Any:
    return server.infer({"observation/state": state.q_rad, "observation/image": image.pixels, "prompt": prompt})


with awp_edge.connect(task=prompt) as robot:
    awp_edge.run_policy(robot.arm(), policy, 1 / 30, [robot.camera()]).wait()
