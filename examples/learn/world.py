"""Serves scene.xml, with a new goal at each reset. Flags go to `awp-edge run`."""

import random
import sys
from pathlib import Path

import mujoco

from awp_edge.mujoco import serve

LIMITS = {"max_velocity_radps": 3, "max_acceleration_radps2": 30, "max_jerk_radps3": 1000, "max_tool_speed_mps": 2}


def place_goal(data: mujoco.MjData) -> None:
    """Anywhere in a patch of 15 by 30 cm, but not where the tool starts."""
    data.mocap_pos[0, :2] = 0.28, 0
    while abs(data.mocap_pos[0, 0] - 0.28) < 0.05 and abs(data.mocap_pos[0, 1]) < 0.05:
        data.mocap_pos[0, :2] = random.uniform(0.18, 0.33), random.uniform(-0.15, 0.15)


model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("scene.xml")))
# Training beside the simulator makes it stall, which the default timeouts would take for a failure.
settings = {"arm": [{"limits": LIMITS}], "safety": {"command_watchdog_ms": 2000, "lease_ms": 2000}}
serve(model, settings=settings, rate_hz=100, on_reset=place_goal, flags=sys.argv[1:])
