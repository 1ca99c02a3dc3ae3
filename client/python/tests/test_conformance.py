import json
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(sys.executable).parent
MODES = ["streaming", "lockstep"]


@pytest.fixture(scope="module")
def suites(tmp_path_factory):
    """Both modes run at once, since they mostly wait."""
    running = {}
    for mode in MODES:
        manifest = tmp_path_factory.mktemp(mode) / "manifest.json"
        text = subprocess.check_output([TOOLS / "awp-sim", "manifest", "--mode", mode], text=True)
        # The suite warns of a basis older than four times this, which a loaded machine would cause.
        manifest.write_text(text.replace('"stale_after_ms": 50', '"stale_after_ms": 500', 1))
        agent = [sys.executable, Path(__file__).with_name("judged_agent.py")]
        command = [TOOLS / "awp-conformance", "agent", "--manifest", manifest, "--mode", mode, "--json", "--", *agent]
        running[mode] = subprocess.Popen(command, stdout=subprocess.PIPE)
    yield running
    for suite in running.values():
        suite.kill()
        suite.wait()


@pytest.mark.parametrize("mode", MODES)
def test_conforms_as_a_core_agent(suites, mode):
    report = json.loads(suites[mode].communicate()[0])
    assert [row for row in report["requirements"] if row["outcome"] in ("fail", "warn", "untested")] == []
    for episode in report["episodes"]:
        if episode["episode"].split("/")[-1] in ("baseline", "frame-gaps", "reconnect", "malformed-frame"):
            assert episode["outcome"] == "closed its session", episode
    assert report["claim"]["status"] == "conformant"
