"""Follows recorded setpoints with Ruckig, one step in each recorded tick. See bench/lag_ruckig.go."""

import json
import sys
from collections import deque
from typing import Any

from ruckig import InputParameter, OutputParameter, Ruckig

TICK_S, AHEAD_S = 0.001, 0.08


def follow(run: dict[str, Any], ahead_s: float) -> list[dict[str, float]]:
    """Aimed ahead, the target is where the last two setpoints' slope leads, and the way there takes that long."""
    generator, state, step = Ruckig(1, TICK_S), InputParameter(1), OutputParameter(1)
    limits, waiting = run["limits"], deque(run["setpoints"])
    state.max_velocity, state.max_acceleration = [limits["Velocity"]], [limits["Acceleration"]]
    state.max_jerk = [limits["Jerk"]]
    last = waiting.popleft()
    state.current_position = state.target_position = [last["Rad"]]
    if ahead_s:
        state.minimum_duration = ahead_s
    positions, slope = [], 0.0
    for tick in run["ticks"]:
        while waiting and waiting[0]["Seconds"] <= tick["Seconds"]:
            before, last = last, waiting.popleft()
            slope = (last["Rad"] - before["Rad"]) / (last["Seconds"] - before["Seconds"]) if ahead_s else 0
        lead_s = ahead_s + tick["Seconds"] - last["Seconds"]
        state.target_position, state.target_velocity = [last["Rad"] + slope * lead_s], [slope]
        generator.update(state, step)
        step.pass_to_input(state)
        positions.append({"Seconds": tick["Seconds"], "Rad": step.new_position[0]})
    return positions


recorded = json.load(sys.stdin)
print(json.dumps({"given": follow(recorded, 0), "ahead": follow(recorded, AHEAD_S)}))
