"""Real instances of awp-edge, built from this checkout."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

import awp_edge

ROOT = Path(__file__).parents[3]
BUILTIN = "runtime/internal/config/builtin.toml"
PATIENCE_S = 60
# Timeouts that a loaded machine does not trip by accident.
TOLERANT = {
    "lease_ms": 5000,
    "servo_hang_ms": 30000,
    "command_watchdog_ms": 5000,
    "heartbeat_ms": 5000,
    "session_watchdog_ms": 10000,
    "reconnect_window_ms": 10000,
}


def eventually(holds):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := holds()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return value


def skip(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


class Instance:
    def __init__(self, binary, directory, *arguments, base=BUILTIN, tables="", replace=None, **safety):
        self.binary, self.dir = binary, Path(directory)
        builtin = (ROOT / base).read_text()
        settings = "".join(f"{key} = {value}\n" for key, value in (TOLERANT | safety).items())
        config = self.dir / "robot.toml"
        for old, new in ({"640": "160", "480": "120"} | (replace or {})).items():
            builtin = builtin.replace(old, new)
        config.write_text(builtin + f"[safety]\n{settings}{tables}")
        self.env = os.environ | {"AWP_EDGE_STATE_DIR": directory}
        self.process = subprocess.Popen([binary, "run", config, "--listen", "127.0.0.1:0", *arguments], env=self.env)
        described = self.dir / "agent/instance.json"
        eventually(lambda: described.exists() or self.process.poll() is not None)
        self.url = json.loads(described.read_text())["url"]
        self.token = (self.dir / "agent/token").read_text().strip()

    def connect(self, url=None, **options):
        return awp_edge.connect(url, **{"state_dir": self.dir, "patience_s": PATIENCE_S} | options)

    def run(self, *command, **options):
        """Runs a program that finds this instance through its environment, and returns its output."""
        options = {"env": self.env, "timeout": 5 * PATIENCE_S, "text": True, "capture_output": True} | options
        result = subprocess.run(command, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="session", autouse=True)
def no_other_world():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as nowhere:
        patch.setenv("AWP_EDGE_STATE_DIR", nowhere)
        patch.delenv("AWP_URL", raising=False)
        patch.delenv("AWP_TOKEN", raising=False)
        yield


@pytest.fixture(autouse=True)
def ctrl_c_works():
    """A background job starts with SIGINT ignored, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def binary():
    path = ROOT / ".cache/test/python/awp-edge"
    build = ["go", "build", "-buildvcs=false", "-o", path, "./cmd/awp-edge"]
    with open(__file__) as lock:  # so that no worker runs the file while another writes it
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(build, cwd=ROOT, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
    return path


@pytest.fixture
def start(binary):
    with contextlib.ExitStack() as cleanup:

        def start(*arguments, **options):
            directory = tempfile.mkdtemp(prefix="awp")  # short enough for sockets
            cleanup.callback(shutil.rmtree, directory)
            instance = Instance(binary, directory, *arguments, **options)
            cleanup.callback(instance.process.wait)
            cleanup.callback(instance.process.terminate)
            return instance

        yield start


@pytest.fixture
def instance(start):
    return start()


@pytest.fixture
def link_name():
    name = f"/awp-test-{uuid.uuid4().hex[:12]}"
    yield name
    for path in Path("/dev/shm").glob(name[1:] + "*"):
        path.unlink()


@pytest.fixture
def spawn():
    """Starts processes that the test's end kills."""
    with contextlib.ExitStack() as cleanup:

        def spawn(*command, **options):
            process = cleanup.enter_context(subprocess.Popen(command, text=True, **options))
            cleanup.callback(process.kill)
            return process

        yield spawn


def release(instance):
    """Waits until a linked arm's controller lets the e-stop be released."""
    command = [instance.binary, "estop", "--release"]
    eventually(lambda: subprocess.run(command, env=instance.env, capture_output=True).returncode == 0)
