"""Renders a model's cameras."""

import threading
import time
from contextlib import ExitStack

import mujoco

from .._native import Error
from ..link import Camera
from ._config import TIMEOUT_S, Table

_DEFAULT_RATE_HZ = 30


def film(
    model: mujoco.MjModel, data: mujoco.MjData, tables: list[Table], stepping: threading.Lock, stop: threading.Event
) -> None:
    """Runs on a thread of its own, so that a slow renderer costs pictures and not steps."""
    screen = model.vis.global_
    with ExitStack() as stack:
        cameras = []
        for table in tables:
            screen.offwidth, screen.offheight = table["width"], table["height"]
            try:
                renderer = stack.enter_context(mujoco.Renderer(model, table["height"], table["width"]))
            except Exception as error:  # each of MuJoCo's backends has its own
                raise Error(f"cannot render the cameras; without a display, set MUJOCO_GL=egl ({error})") from None
            cameras.append((renderer, stack.enter_context(Camera(table["options"]["name"], timeout=TIMEOUT_S))))
        due = [0.0] * len(cameras)
        while not stop.wait(min(due) - time.monotonic()):
            index = due.index(min(due))
            renderer, link = cameras[index]
            due[index] = max(due[index] + 1 / tables[index].get("rate_hz", _DEFAULT_RATE_HZ), time.monotonic())
            if (pixels := link.borrow(0)) is not None:
                with stepping:
                    captured_ns = time.monotonic_ns()
                    renderer.update_scene(data, index)
                pixels[:] = renderer.render()
                link.commit(captured_ns=captured_ns)
