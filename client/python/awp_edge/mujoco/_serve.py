"""Steps a model in real time, beside an awp-edge of its own."""

import math
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import mujoco

from .._native import Error
from ..link import Controller, FullCommand, Kind, Sensor
from . import _cameras, _config
from ._config import TIMEOUT_S, Table
from ._robots import find_robots

Hook = Callable[[mujoco.MjData], object]

# A simulation that is further behind gives that time up.
_MOST_BEHIND_S = 0.05
_ANSWER_WAIT_S = 0.1


class _Simulation:
    """One cycle is one of the servo's ticks, however long it takes, so the limits hold in simulated time."""

    def __init__(self, model: mujoco.MjModel, rate_hz: float, on_reset: Hook | None, on_step: Hook | None) -> None:
        if not 10 <= rate_hz <= 10_000:
            raise ValueError(f"rate_hz is from 10 to 10000, not {rate_hz}")
        self.model, self.data, self.robots = model, mujoco.MjData(model), find_robots(model)
        self.stepping = threading.Lock()
        self._on_reset, self._on_step = on_reset, on_step
        self._steps = math.ceil(round(1 / rate_hz / model.opt.timestep, 6))
        model.opt.timestep = 1 / rate_hz / self._steps
        self._controllers: list[Controller] = []
        self._sensors: list[Sensor] = []
        self._obeyed: list[int] = []
        self._reset()

    def open_links(self, config: Table, stack: ExitStack) -> None:
        for robot, table in zip(self.robots, config["arm"], strict=False):
            link = Controller(
                table["options"]["name"], robot.names, timeout=TIMEOUT_S, takes=[robot.takes], simulated=True
            )
            self._controllers.append(stack.enter_context(link))
        for table in config["sensor"][: self.model.nsensor]:
            self._sensors.append(stack.enter_context(Sensor(table["options"]["name"], timeout=TIMEOUT_S)))

    def _reset(self) -> None:
        with self.stepping:
            if self.model.nkey:
                mujoco.mj_resetDataKeyframe(self.model, self.data, 0)
            else:
                mujoco.mj_resetData(self.model, self.data)
            if self._on_reset:
                self._on_reset(self.data)
            mujoco.mj_forward(self.model, self.data)
        for robot in self.robots:
            robot.hold_here(self.data)
        # A robot that could fall hangs still, as from a gantry, until a policy drives it.
        self._hanging = any(robot.floats for robot in self.robots)

    def _take_reset(self) -> None:
        """awp-edge asks every arm at once. None may jump before it has been asked, since that would be a fault."""
        unasked = [link for link in self._controllers if not link.take_reset()]
        if len(unasked) == len(self._controllers):
            return
        deadline = time.monotonic() + TIMEOUT_S / 2
        while unasked and time.monotonic() < deadline:
            time.sleep(0.001)
            unasked = [link for link in unasked if not link.take_reset()]
        self._reset()

    def cycle(self) -> None:
        data = self.data
        self._take_reset()
        for index, sensor in enumerate(self._sensors):
            sensor.write(data.sensor(index).data)
        commands = [
            link.exchange_full(*robot.measure(data), wait=_ANSWER_WAIT_S)
            for robot, link in zip(self.robots, self._controllers, strict=True)
        ]
        stamps = [command.time_ns if command else 0 for command in commands]
        repeated, self._obeyed = any(stamps) and stamps == self._obeyed, stamps
        self._hanging = self._hanging and not any(map(_drives, commands))
        if repeated or self._hanging:
            return
        with self.stepping:
            for _ in range(self._steps):
                for robot, command in zip(self.robots, commands, strict=True):
                    robot.obey(data, command)
                mujoco.mj_step(self.model, data)
            if self._on_step:
                self._on_step(data)


def _drives(command: FullCommand | None) -> bool:
    return bool(command and command.in_command and (command.stiffness.any() or all(command.kind == Kind.POSITION)))


def _remove_links(prefix: str) -> None:
    for link in Path("/dev/shm").glob(f"{prefix}.*"):
        link.unlink(missing_ok=True)


def serve(
    model: mujoco.MjModel,
    *,
    settings: Table | None = None,
    rate_hz: float = 250,
    on_reset: Hook | None = None,
    on_step: Hook | None = None,
    flags: Sequence[str] = (),
) -> None:
    """Runs `awp-edge run` with these flags and the model as its robot, until Ctrl-C or SIGTERM, on the main thread.

    Settings are laid over the configuration. on_reset may change the first state, as by placing objects at random,
    and on_step sees the state after each of the servo's ticks. The model's time step is cut to divide a tick.
    """
    simulation, stop = _Simulation(model, rate_hz, on_reset, on_step), threading.Event()
    with ExitStack() as stack:
        for number in signal.SIGINT, signal.SIGTERM:
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="awp-mujoco-")))
        stack.callback(_remove_links, folder.name)
        config = _config.write(folder, model, simulation.data, simulation.robots, rate_hz, settings or {})
        print(f"the configuration and URDF are in {folder} while this runs", flush=True)
        simulation.open_links(config, stack)
        simulation.cycle()  # or awp-edge would find no controller, and start e-stopped
        if cameras := config["camera"][: model.ncam]:
            renderer = stack.enter_context(ThreadPoolExecutor(1))
            filming = renderer.submit(_cameras.film, model, simulation.data, cameras, simulation.stepping, stop)
            filming.add_done_callback(lambda _: stop.set())
            stack.callback(filming.result)
            stack.callback(stop.set)
        runtime = stack.enter_context(subprocess.Popen(["awp-edge", "run", str(folder / "robot.toml"), *flags]))
        stack.callback(runtime.terminate)
        due, ending = time.monotonic(), False
        while runtime.poll() is None:  # which takes cycles, since it first brings the robot to rest
            if stop.is_set() and not ending:
                runtime.terminate()
                ending = True
            simulation.cycle()
            due = max(due + 1 / rate_hz, time.monotonic() - _MOST_BEHIND_S)
            time.sleep(max(0.0, due - time.monotonic()))
        if runtime.returncode and not ending:
            raise Error(f"awp-edge ended with status {runtime.returncode}")
