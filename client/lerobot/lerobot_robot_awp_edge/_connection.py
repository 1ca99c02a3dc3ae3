"""A session with awp-edge, in radians, as a loop of LeRobot's uses it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import awp_edge

_STATE_TIMEOUT_S = 2.0
_FIRST_FRAME_TIMEOUT_S = 10.0
# LeRobot's scripts fall silent between episodes and while a policy thinks. Only these ends are no error.
_PAUSES = ("watchdog", "connection_lost")


class _Source:
    """Gives the newest picture or sample without waiting for the next, and never a stale one."""

    def __init__(self, channel: awp_edge.Channel[Any]) -> None:
        self._channel = channel
        self._stale_after_s: float = channel.declared["stale_after_ms"] / 1000
        self._newest = channel.read(_FIRST_FRAME_TIMEOUT_S)

    def skip_to(self, since_ns: int) -> None:
        while self._newest.ts_mono_ns < since_ns:
            self._newest = self._channel.read(_FIRST_FRAME_TIMEOUT_S)

    def array(self) -> Any:
        frame = self._channel.poll() or self._newest
        if frame.age_s > self._stale_after_s:
            frame = self._channel.read(max(self._stale_after_s, _STATE_TIMEOUT_S))
        self._newest = frame
        # LeRobot queues pictures, and writes to them.
        return (frame.pixels if isinstance(frame, awp_edge.Image) else frame.array).copy()


class Connection:
    def __init__(
        self, session: awp_edge.Session, embodiments: Sequence[str], sources: Iterable[str], track: bool
    ) -> None:
        self.session = session
        self.sources = {name: _Source(session.channel(name)) for name in sources}
        self._group, self._track = session.group(*embodiments), track
        self._servo: awp_edge.Servo | None = None
        self._chunk: awp_edge.Action | None = None
        self._target_rad = np.zeros(0)
        self.observed = self.read()
        """The state in the last observation."""

    def read(self) -> awp_edge.GroupState:
        state = self._group.read(_STATE_TIMEOUT_S)
        if state.faulted:
            raise awp_edge.Error("the arm has a fault, so its position is unknown; `awp-edge status` names it")
        return state

    def stream(self, wanted_rad: dict[int, float]) -> None:
        try:
            self._send(wanted_rad)
        except awp_edge.ActionFailed as ending:
            self._servo = None
            if ending.reason not in _PAUSES:
                raise
            self._send(wanted_rad)

    def _send(self, wanted_rad: dict[int, float]) -> None:
        if not self._servo:
            self._target_rad, self._chunk = self.read().applied_rad, None
            self._servo = self._group.servo("track" if self._track else "settle")
        self._target_rad[list(wanted_rad)] = list(wanted_rad.values())
        self._servo.send(self._target_rad)

    def follow(self, rows_rad: NDArray[np.float64], step_s: float) -> awp_edge.Action:
        last, self._chunk, self._servo = self._chunk, None, None
        if last and last.done:
            try:
                last.wait()
            except awp_edge.ActionFailed as ending:
                if ending.reason not in _PAUSES:
                    raise
        self._chunk = self._group.follow(rows_rad, step_s, self.observed)
        return self._chunk

    def reset(self) -> None:
        self._servo = self._chunk = None
        self.session.call("world.reset")
        since_ns = self.session.now_ns()
        for source in self.sources.values():
            source.skip_to(since_ns)
        while self.observed.ts_mono_ns < since_ns:
            self.observed = self.read()
