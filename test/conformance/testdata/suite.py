"""The command awp-conformance, which also tells how long the machine stalled each of its tests.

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

PERIOD_S = 0.01
run_unwatched = runner._run_one
stalls_s = {}


async def watch(name):
    """Keep the longest delay that the suite's own computing does not account for."""
    while True:
        idle_s = time.monotonic() - time.thread_time()
        try:
            await asyncio.sleep(PERIOD_S)
        finally:
            stall_s = time.monotonic() - time.thread_time() - idle_s - PERIOD_S
            stalls_s[name] = max(stalls_s.get(name, 0), stall_s)


async def run_watched(context, test):
    watcher = asyncio.create_task(watch(test.name))
    try:
        return await run_unwatched(context, test)
    finally:
        watcher.cancel()


gc.disable()  # its pauses over the growing traces would trip the watchdog
runner._run_one = run_watched
stalls_file = Path(sys.argv.pop(1))
status = main()
stalls_file.write_text(json.dumps(stalls_s))
sys.exit(status)
