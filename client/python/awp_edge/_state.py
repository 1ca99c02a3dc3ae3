"""What the parts of a session share: its actions, heartbeat and streams know this, and Core knows them."""

import asyncio
import functools
import os
import sys
import time
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import awp
import awp.schema

from ._address import locate
from ._channel import Channel
from ._errors import Closed
from ._link import Link, LinkLost
from ._loop import ControlThread
from ._native import Frame, Pulse
from ._options import MODALITIES, Options
from ._params import plain

# CLOCK_MONOTONIC itself passes the protocol's limit of 2^53 ns on a machine that is up for 104 days.
EPOCH_NS = time.monotonic_ns()

# The pinned library leaves its schemas unindexed, and so walks them all for each part of a manifest.
# That takes a second or more, in which the session's heartbeat is silent.
_unindexed_schemas = awp.schema._registry
awp.schema._registry = functools.cache(lambda sender: _unindexed_schemas(sender).crawl())


def _agent_now_ns() -> int:
    return time.monotonic_ns() - EPOCH_NS


class State:
    """Only the control thread changes it, and calls its methods."""

    link: Link  # the newest, which may be lost
    manifest: dict[str, Any]

    def __init__(self, options: Options) -> None:
        self.options = options
        self.address = locate(options.url, options.token, options.state_dir)
        name = options.name or os.path.basename(sys.argv[0]) or "python"
        agent = {"name": name, "version": version("awp-edge"), "vendor": "awp-edge Python client"}
        self.protocol = awp.ClientConnection(plain(agent), MODALITIES, clock_ns=_agent_now_ns)
        self.pulse = Pulse()
        self.channels: dict[str, Channel[Frame]] = {}
        self.resuming = self.e_stopped = False
        self.subscribing = 0
        self.before_tick: dict[Callable[[], Awaitable[None]], None] = {}  # in order; any thread adds to it
        self.ended: Closed | None = None
        self._changed = asyncio.Event()
        self.control = ControlThread()

    def announce(self) -> None:
        """Follows every change that until() may wait for."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, holds: Callable[[], object]) -> None:
        while not holds():
            if self.ended:
                raise self.ended.with_traceback(None)
            await self._changed.wait()

    async def live_link(self) -> Link:
        await self.until(lambda: not (self.ended or self.link.lost or self.resuming))
        return self.link

    async def call_again(self, method: str, params: dict[str, Any], what: str) -> dict[str, Any]:
        """Sends a request that is harmless to repeat, on each connection until one answers."""
        while True:
            link = await self.live_link()
            try:
                return await link.call(self.protocol.request(method, params), what)
            except LinkLost:
                continue
