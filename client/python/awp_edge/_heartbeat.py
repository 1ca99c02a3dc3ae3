"""Pings, reports and the clock.

Every message that an agent originates holds off the world's watchdog. So while an action is live,
none is sent that the policy has not earned (AWP-SAF-005). With none live they go by the timer.
"""

import asyncio
import time

from ._actions import Actions
from ._link import Link
from ._loop import detach
from ._state import EPOCH_NS, State
from ._streams import ShmStream, Stream

_REPORT_INTERVAL_S = 2.0


class Heartbeat:
    def __init__(self, state: State, actions: Actions) -> None:
        self._state, self._actions = state, actions
        self._reported_s = time.monotonic()
        self._counted: dict[str, tuple[int, int]] = {}  # frames and gaps in shared memory, at the last report

    async def run(self, link: Link) -> None:
        state, protocol = self._state, self._state.protocol
        if not protocol.ready:
            return
        silence_s = 3 * protocol.ready["heartbeat_interval_ms"] / 1000
        period_s = min(protocol.heartbeat_s / 2, _REPORT_INTERVAL_S)
        while not link.lost and protocol.ready:
            # A policy that held the GIL kept this thread from reading, which is not the world's silence.
            if (asleep_s := time.monotonic()) - link.heard_s >= silence_s:
                await asyncio.sleep(0.02)
                if link.heard_s < asleep_s:
                    link.drop(f"the world was silent for {silence_s:g} s")  # AWP-SAF-002
                    return
            await asyncio.sleep(min(period_s, link.heard_s + silence_s - time.monotonic()))
            earned = state.pulse.seen or not self._actions.live or state.pulse.lockstep
            if earned and not link.lost and protocol.ready:
                state.pulse.seen = False
                protocol.ping()
                if time.monotonic() - self._reported_s >= _REPORT_INTERVAL_S:
                    self.report()
                detach(link.flush())

    def report(self) -> None:
        """Queues obs.report (AWP-OBS-007). The protocol's state machine never sees frames in shared memory."""
        protocol = self._state.protocol
        if not protocol.clock.samples:
            return
        self._reported_s = time.monotonic()
        reported = protocol.report()["params"]["channels"]
        for name, channel in self._state.channels.items():
            frames, gaps = self._counted.get(name, (0, 0))
            now = self._counted[name] = channel._frames, channel._gaps
            if now[0] > frames and name in protocol.channels:
                reported[str(protocol.channels[name])] = {"frames": now[0] - frames, "gaps": now[1] - gaps}

    def set_clock(self, stream: Stream | None) -> None:
        best = self._state.protocol.clock.best
        if not best:
            return
        offset_ns = best.offset_ns - EPOCH_NS
        # A stated origin outside the estimate's error is from another time namespace.
        origin_ns = stream.origin_ns if isinstance(stream, ShmStream) else None
        if origin_ns is not None and abs(origin_ns + offset_ns) <= best.rtt_ns // 2 + 1000:
            offset_ns = -origin_ns
        self._state.pulse.offset_ns = offset_ns
