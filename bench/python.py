"""Times the Python package against a real `awp-edge run`, paced as in real use.

python/spin/*, python/wake/*  from the world's publishing a camera frame, at 30 Hz, until Python has the array
python/step/library           at 1 kHz: taking a joint state that has arrived, its array, and sending a setpoint
python/step/blocking_cpu      the same around a blocking read: the thread's CPU time, its sleep and wake-up included
"""

import argparse
import contextlib
import json
import os
import platform
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import awp_edge

ROUNDS = 10
CAMERAS = {"63B": (7, 3), "6MB": (1920, 1080)}  # an rgb8 image cannot have 64 bytes
TOLERANT = "[safety]\ncommand_watchdog_ms = 2000\nlease_ms = 2000\nservo_hang_ms = 5000\n"


@contextlib.contextmanager
def serve(binary: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="awp") as directory:
        text = subprocess.check_output([binary, "init"], text=True).partition("[[camera]]")[0] + TOLERANT
        for name, (width, height) in CAMERAS.items():
            text += f'[[camera]]\nid = "camera_{name.lower()}"\ndriver = "sim"\nwidth = {width}\nheight = {height}\n'
        config, log = Path(directory, "robot.toml"), Path(directory, "log")
        config.write_text(text)
        command = [binary, "run", str(config), "--state-dir", directory, "--listen", "127.0.0.1:0"]
        with log.open("w") as output, subprocess.Popen(command, stderr=output) as world:
            try:
                while not Path(directory, "agent/instance.json").exists():
                    if world.poll() is not None:
                        raise SystemExit(log.read_text())
                    time.sleep(0.01)
                yield directory
            finally:
                world.terminate()


def time_frames(robot: awp_edge.Session, camera: awp_edge.Channel[awp_edge.Image], until: float) -> list[int]:
    samples: list[int] = []
    clock = time.monotonic_ns
    origin_ns = min(-robot.now_ns() + clock() for _ in range(100))
    camera.read()  # which may have waited since the last turn
    while not samples or time.monotonic() < until:
        image = camera.read()
        _ = image.pixels
        now_ns = clock()
        samples.append(now_ns - origin_ns - (image.ts_send_ns or 0))
    return samples


def time_steps(arm: awp_edge.Arm, servo: awp_edge.Servo, until: float, blocking: bool) -> list[int]:
    samples: list[int] = []
    target, clock = arm.read().q_rad.copy(), time.thread_time_ns if blocking else time.monotonic_ns
    while not samples or time.monotonic() < until:
        if not blocking:
            time.sleep(1e-3 - time.monotonic() % 1e-3)
        start_ns = clock()
        if state := arm.read() if blocking else arm.poll():
            _ = state.q_rad
            servo.send(target)
            samples.append(clock() - start_ns)
    return samples


def measure(state_dir: str, duration_s: float) -> dict[str, list[list[int]]]:
    rounds = defaultdict(list)
    turn_s = duration_s / ROUNDS / 6
    with awp_edge.connect(state_dir=state_dir, binding="shm") as robot:
        arm, cameras = robot.arm(), {name: robot.camera(f"camera_{name.lower()}") for name in CAMERAS}
        for _ in range(ROUNDS):
            for waiting, spin_s in (("spin", 1.0), ("wake", 0.0)):
                for name, camera in cameras.items():
                    camera.spin_s = spin_s
                    rounds[f"python/{waiting}/{name}"].append(time_frames(robot, camera, time.monotonic() + turn_s))
            with arm.servo() as servo:
                for name, blocking in (("library", False), ("blocking_cpu", True)):
                    rounds[f"python/step/{name}"].append(time_steps(arm, servo, time.monotonic() + turn_s, blocking))
    return rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default="awp-edge")
    parser.add_argument("--duration", type=float, default=30, help="in seconds")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    for variable in ("AWP_URL", "AWP_TOKEN"):  # never drive a robot that the environment names
        os.environ.pop(variable, None)
    with serve(arguments.binary) as state_dir:
        rounds = measure(state_dir, arguments.duration)

    results, ratios = [], []
    for name, turns in rounds.items():
        samples = np.concatenate(turns)
        figures = zip(("p50", "p99", "p999", "max"), np.percentile(samples, [50, 99, 99.9, 100]), strict=True)
        results.append({"name": name, "samples": len(samples)} | {f"{key}_ns": int(ns) for key, ns in figures})
    for name in ("python/spin/6MB", "python/wake/6MB"):
        baseline = name.replace("6MB", "63B")
        each = [
            statistics.median(a) / statistics.median(b) for a, b in zip(rounds[name], rounds[baseline], strict=True)
        ]
        verdict = {"percentile": 50, "median": statistics.median(each), "at_most": 1.5, "rounds": each}
        ratios.append({"name": name, "baseline": baseline} | verdict)
    if arguments.json:
        machine = {"cores": os.cpu_count(), "arch": platform.machine(), "kernel": platform.release()}
        print(
            json.dumps(
                {"machine": machine | {"python": platform.python_version()}, "results": results, "ratios": ratios}
            )
        )
        return
    for result in results:
        print(
            "{name:26}{samples:7} samples  p50 {p50_ns:7} ns  p99 {p99_ns:9} ns  max {max_ns:9} ns".format_map(result)
        )
    for ratio in ratios:
        print("{name} is {median:.2f} times {baseline}; the target is at most {at_most}".format_map(ratio))


if __name__ == "__main__":
    main()
