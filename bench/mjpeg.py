"""Times a 1080p MJPEG camera, at 30 Hz through a real `awp-edge run`, against libjpeg-turbo alone.

mjpeg/reader   from the camera's commit until Python has the RGB array, decoding for itself
mjpeg/runtime  the same, with the runtime decoding
mjpeg/libjpeg  one call that decodes the same picture from memory, at the same pace
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import simplejpeg

import awp_edge
from awp_edge import link

ROUNDS, FRAMES, PERIOD_S = 10, 15, 1 / 30
WIDTH, HEIGHT = 1920, 1080


def make_picture() -> bytes:
    """Gradients under a sensor's noise, as 4:2:2."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    scene = 128 + 90 * np.dstack([np.sin(x / 90), np.cos(y / 70), np.sin((x + y) / 110)])
    noisy = scene + np.random.default_rng(1).normal(0, 5, (HEIGHT, WIDTH, 1))
    return bytes(simplejpeg.encode_jpeg(noisy.clip(0, 255).astype(np.uint8), 85, colorsubsampling="422"))


def pace() -> None:
    time.sleep(PERIOD_S - time.monotonic() % PERIOD_S)


def be_camera(name: str, picture: bytes) -> None:
    with link.Camera(name) as camera:
        while (buffer := camera.borrow()) is not None:
            buffer[: len(picture)] = np.frombuffer(picture, np.uint8)
            pace()
            camera.commit(len(picture))


def time_channel(state_dir: str, name: str) -> list[float]:
    with awp_edge.connect(state_dir=state_dir, observer=True, binding="shm") as robot:
        camera, times_s = robot.camera(name), []
        for _ in range(3 + FRAMES):
            image = camera.read(10)
            _ = image.pixels
            times_s.append(image.age_s)
        return times_s[3:]


def time_library(picture: bytes) -> list[float]:
    times_s = []
    for _ in range(3 + FRAMES):
        pace()
        start_s = time.monotonic()
        simplejpeg.decode_jpeg(picture)
        times_s.append(time.monotonic() - start_s)
    return times_s[3:]


def measure(binary: str, picture: bytes) -> dict[str, list[float]]:
    """Gives each round's median."""
    name, rounds = f"/awp-bench-mjpeg-{os.getpid()}", defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="awp") as directory:
        config = Path(directory, "robot.toml")
        config.write_text(
            '[[arm]]\ndriver = "sim"\nurdf = "builtin"\n[[camera]]\ndriver = "link"\n'
            f'width = {WIDTH}\nheight = {HEIGHT}\noptions = {{ format = "jpeg", name = "{name}" }}\n'
        )
        command = [binary, "run", str(config), "--state-dir", directory, "--listen", "127.0.0.1:0"]
        camera = multiprocessing.Process(target=be_camera, args=(name, picture), daemon=True)
        camera.start()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as world:
            try:
                while not Path(directory, "agent/instance.json").exists():
                    if world.poll() is not None:
                        raise SystemExit(f"{binary} did not start")
                    time.sleep(0.01)
                for _ in range(ROUNDS):
                    rounds["mjpeg/libjpeg"].append(statistics.median(time_library(picture)))
                    rounds["mjpeg/reader"].append(statistics.median(time_channel(directory, "camera_jpeg")))
                    rounds["mjpeg/runtime"].append(statistics.median(time_channel(directory, "camera")))
            finally:
                camera.terminate()
                world.terminate()
    for path in Path("/dev/shm").glob(name[1:] + "*"):
        path.unlink()
    return rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default="awp-edge")
    for variable in ("AWP_URL", "AWP_TOKEN"):  # never read a robot that the environment names
        os.environ.pop(variable, None)
    picture = make_picture()
    rounds = measure(parser.parse_args().binary, picture)
    print(f"a picture of {len(picture) // 1000} kB; the target for mjpeg/reader is at most 1.3 times mjpeg/libjpeg")
    for name, times_s in rounds.items():
        ratios = np.divide(times_s, rounds["mjpeg/libjpeg"])
        print(f"{name:14} {np.median(times_s) * 1e3:5.1f} ms  {np.median(ratios):.2f} times; rounds {ratios.round(2)}")


if __name__ == "__main__":
    main()
