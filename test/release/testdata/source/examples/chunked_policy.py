"""A slow model that predicts a second of motion at a time. Start `awp-edge run` first.

The arm follows one chunk while the model computes the next. Each chunk is timed from the image that it
was computed from, so the steps that passed during inference are dropped, and the rest blends in.
"""

import random
import time

import numpy as np
from numpy.typing import NDArray

import awp_edge

STEPS, STEP_S = 30, 1 / 30


def infer(image: awp_edge.Image, home: NDArray[np.float64], start_ns: int) -> NDArray[np.float64]:
    """Stands in for a model, which would look at image.pixels."""
    time.sleep(random.uniform(0.1, 0.25))
    t = (image.ts_mono_ns - start_ns) / 1e9 + STEP_S * np.arange(1, STEPS + 1)
    chunk = np.tile(home, (STEPS, 1))
    chunk[:, 0] += 0.25 * (1 - np.cos(np.pi * t / 2))
    return chunk


with awp_edge.connect() as robot:
    arm, camera = robot.arm(), robot.camera()
    start = arm.read()
    while (image := camera.read()).ts_mono_ns < start.ts_mono_ns + 3e9:
        chunk = infer(image, start.q_rad, start.ts_mono_ns)
        try:
            arm.follow(chunk, STEP_S, basis=image)
        except awp_edge.Refused as refusal:  # inference took too long; the last chunk ends in a hold
            if not refusal.retryable or arm.read().e_stopped:
                raise
            print(refusal)
        print(f"inference {image.age_s * 1e3:3.0f} ms, {start.names[0]} at {arm.read().q_rad[0]:+.3f} rad")
    robot.stop()
