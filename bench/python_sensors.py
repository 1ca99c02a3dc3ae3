"""Times a sensor's frame against a joint state, both at 1 kHz, until Python has the array.

sensor/driver/*  from the capture by a Go driver, against that of the simulated arm
sensor/link/*    from an outside process's write(), against its exchange() as a controller that is the servo's clock
"""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import awp_edge
from awp_edge import link

ROUNDS, AT_MOST = 20, 1.2
LINK = f"/awp-edge-bench.{os.getpid()}"
SHARED = """
[safety]
lease_ms = 2000
servo_hang_ms = 5000
[[sensor]]
id = "wrench"
dtype = "float64"
shape = [6]
rate_hz = 1000
"""
ARM = '[[arm]]\nurdf = "builtin"\ngripper.joints = ["finger"]\n'
ROBOTS = {
    "driver": f'{ARM}driver = "sim"{SHARED}driver = "sim"',
    "link": f'{ARM}driver = "link"\noptions = {{name = "{LINK}.arm", clock = "controller", timeout_ms = 1000}}'
    f'{SHARED}driver = "link"\noptions.name = "{LINK}.wrench"',
}


@contextlib.contextmanager
def connect(binary: str, text: str) -> Iterator[awp_edge.Session]:
    with tempfile.TemporaryDirectory(prefix="awp") as directory:
        config, log = Path(directory, "robot.toml"), Path(directory, "log")
        config.write_text(text)
        command = [binary, "run", str(config), "--state-dir", directory, "--listen", "127.0.0.1:0"]
        with log.open("w") as output, subprocess.Popen(command, stderr=output) as world:
            try:
                while not Path(directory, "agent/instance.json").exists():
                    if world.poll() is not None:
                        raise SystemExit(log.read_text())
                    time.sleep(0.01)
                with awp_edge.connect(state_dir=directory, binding="shm", observer=True) as robot:
                    yield robot
            finally:
                world.terminate()


def play_device(names: list[str], rest: list[float], name: str) -> None:
    """Writes each in turn, with the time in seconds as its first number, or first velocity."""
    position, velocity, wrench = np.array(rest), np.zeros(len(rest)), np.zeros(6)
    with link.Controller(name + ".arm", names, timeout=1) as arm, link.Sensor(name + ".wrench") as sensor:
        while True:
            time.sleep(1e-3 - time.monotonic() % 1e-3)
            velocity[0] = time.monotonic() % 1000 / 1e6  # too slow to count as motion
            arm.exchange(position, velocity)
            time.sleep(1e-3 - (time.monotonic() + 5e-4) % 1e-3)
            wrench[0] = time.monotonic() % 1000 / 1e6
            sensor.write(wrench)


@contextlib.contextmanager
def linked_device(robot: awp_edge.Session) -> Iterator[None]:
    groups = [c["schema"] for c in robot.manifest["observation_channels"] if c["id"].startswith("joints_full")]
    joints = [[value for group in groups for value in group[key]] for key in ("joint_names", "rest_rad")]
    device = multiprocessing.get_context("spawn").Process(target=play_device, args=(*joints, LINK))
    device.start()
    try:
        robot.sensor("wrench").read(10)
        yield
    finally:
        device.terminate()
        for end in ("arm", "wrench"):
            Path(f"/dev/shm{LINK}.{end}").unlink()


def median_us(channel: awp_edge.Channel[Any], field: str, age_s: Callable[..., float], seconds: float) -> float:
    ages, until = [], time.monotonic() + seconds
    channel.read()  # which may have waited since the last turn
    while time.monotonic() < until:
        frame = channel.read()
        array = getattr(frame, field)
        ages.append(age_s(time.monotonic(), frame, array))
    return statistics.median(ages) * 1e6


def measure(robot: awp_edge.Session, source: str, turn_s: float) -> None:
    origin_ns = min(-robot.now_ns() + time.monotonic_ns() for _ in range(100))

    def age_s(now: float, frame: awp_edge.Frame, array: Any) -> float:
        return float(now % 1000 - array[0] * 1e6 if source == "link" else now - (origin_ns + frame.ts_mono_ns) / 1e9)

    sides = [(robot.sensor("wrench"), "array"), (robot.channel("joints"), "dq_radps")]
    rounds = defaultdict(list)
    for _ in range(ROUNDS):
        for waiting, spin_s in (("wake", 0.0), ("spin", 1.0)):
            for channel, _ in sides:
                channel.spin_s = spin_s
            rounds[waiting].append([median_us(channel, field, age_s, turn_s) for channel, field in sides])
    for waiting, pairs in rounds.items():
        (sensor, joints), ratios = np.median(pairs, axis=0), [a / b for a, b in pairs]
        print(f"sensor/{source}/{waiting}: {sensor:.1f} µs against {joints:.1f} µs", end=", ")
        print(f"{statistics.median(ratios):.2f} times; the target is at most {AT_MOST}")
        print("  rounds:", *(f"{ratio:.2f}" for ratio in ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default="awp-edge")
    parser.add_argument("--duration", type=float, default=20, help="in seconds")
    arguments = parser.parse_args()
    for variable in ("AWP_URL", "AWP_TOKEN"):  # never reach a robot that the environment names
        os.environ.pop(variable, None)
    for source, text in ROBOTS.items():
        device = linked_device if source == "link" else contextlib.nullcontext
        with connect(arguments.binary, text) as robot, device(robot):
            measure(robot, source, arguments.duration / ROUNDS / 8)


if __name__ == "__main__":
    main()
