"""The command awp-conformance, which also tells when each of its tests ran and how long it stalled.

Usage: suite.py STALLS_FILE ARGUMENTS...
"""

import asyncio
import gc
import json
import sys
import time
from pathlib import Path

from awp_conformance.cli import main
from awp_conformance.world import runner

PERIOD_NS = 10_000_000
run_unwatched = runner._run_one
runs = {}


async def watch(run):
    while True:
        due_ns = time.monotonic_ns() + PERIOD_NS
        await asyncio.sleep(PERIOD_NS / 1e9)
        run["StallNS"] = max(run["StallNS"], time.monotonic_ns() - due_ns)


async def run_watched(context, test):
    run = runs[test.name] = {"FromNS": time.monotonic_ns(), "StallNS": 0}
    watcher = asyncio.create_task(watch(run))
    try:
        return await run_unwatched(context, test)
    finally:
        run["ToNS"] = time.monotonic_ns()
        watcher.cancel()


gc.disable()  # on a busy machine, its pauses over the growing traces would trip the watchdog
runner._run_one = run_watched
stalls_file = Path(sys.argv.pop(1))
status = main()
stalls_file.write_text(json.dumps(runs))
sys.exit(status)
