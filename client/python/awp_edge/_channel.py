"""An observation channel, whichever binding carries it at the moment."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import awp
import numpy as np

from ._errors import Overflow
from ._loop import awaitable_gate, closed_gate
from ._native import Error, Frame, Image, JointState, Pulse, Receiver, Sample, Topic
from ._options import FULL_STATE_MODALITY, STATE_MODALITY

F_co = TypeVar("F_co", bound=Frame, covariant=True)

COLOURS = {"rgb8": 3, "bgr8": 3, "rgba8": 4, "mono8": 1}
_MAX_QUEUED = 4096
_HAS_TICK, _HAS_SEND_TIME = 1, 4

_Received = tuple[int, int, int, int, int, int, bytes]  # a frame from the network, as Receiver._take_from reads it


class Channel(Receiver[F_co]):
    """Threads or tasks that read it at once share its frames: each frame goes to one of them.

    The base class reads shared memory by itself. When it has no topic it calls the methods here,
    which give it the next topic or a frame from the network.

    There is no lock, which an interrupt could leave held. Only the control thread adds to the queue,
    and a reader takes from it in one C call.
    """

    def __init__(
        self,
        pulse: Pulse,
        declared: dict[str, Any],
        kind: type[F_co],
        shape: tuple[int, int, int] = (0, 0, 0),
    ) -> None:
        super().__init__(pulse, kind, tuple((declared.get("schema") or {}).get("joint_names", ())), shape)
        self.name: str = declared["id"]
        self.declared = declared
        """The channel's entry in the manifest."""
        schema = declared.get("schema") or {}
        self.frame_name: str | None = schema.get("frame")
        """The coordinate frame of what it carries."""
        self.intrinsics: dict[str, Any] | None = schema.get("intrinsics")
        """A camera's fx_px, fy_px, cx_px, cy_px and perhaps distortion."""
        self._origin = Origin(pulse, declared)
        self.binding = "inline"
        """What carries its frames at the moment."""
        self._reliable = declared["loss_class"] == "reliable"
        self._queue: deque[Topic | _Received | Overflow] = deque(maxlen=None if self._reliable else 1)
        self._error: Error | None = None  # follows all that is queued
        self._sleepers: set[Callable[[], None]] = set()  # each wakes one reader, which adds it and then looks again
        # The control thread's own.
        self._newest_topic: Topic | None = None
        self._tick: int | None = None
        if declared.get("rate_hz") is None:  # in lockstep, waiting would bring no other frame
            self._newest = None

    def __iter__(self) -> Iterator[F_co]:
        while True:
            yield self.read()

    def _poll_newest(self) -> F_co | None:
        """From now on the channel keeps its last frame, whoever takes it."""
        if self._newest is None:
            self._newest = None
        while self.poll() and self._reliable:
            pass
        return self._newest

    def _reduce(self, frame: Frame) -> tuple[Any, ...]:
        """Is Frame.__reduce__."""
        return _revive, (self._origin, frame._header, frame.data.tobytes())

    def _take_queued(self) -> F_co | None:
        error = self._error
        frame = self._take_from(self._queue)
        if error and not frame and not self._topic:
            raise error.with_traceback(None)
        return frame

    def _has_news(self) -> bool:
        return bool(self._queue or self._error or self._topic)

    def _await_queued(self, timeout_s: float) -> None:
        gate = closed_gate()
        try:
            self._sleepers.add(gate.release)
            if not self._has_news():
                gate.acquire(timeout=min(timeout_s, 0.05))
        finally:
            self._sleepers.discard(gate.release)

    def _wake_readers(self) -> None:
        for wake in self._sleepers.copy():
            with contextlib.suppress(KeyError):  # it has left, or is woken already
                self._sleepers.remove(wake)
                wake()

    def _raise_silent(self, timeout_s: float) -> NoReturn:
        raise TimeoutError(f"no frame came on {self.name} in {timeout_s:g} s; `awp-edge status` shows its source")

    async def _read_async(self) -> F_co:
        await asyncio.sleep(0)  # so that a policy that always finds a frame still lets other tasks run
        while (frame := self.poll()) is None:
            woken, wake = awaitable_gate()
            try:
                self._sleepers.add(wake)
                topic = self._topic
                if self._listen(topic) if topic else not self._has_news():
                    await woken
            finally:
                self._sleepers.discard(wake)
        return frame

    def _listen(self, topic: Topic) -> bool:
        """Has the doorbell's next ring wake every task that reads, and says whether to wait for it."""
        loop = asyncio.get_running_loop()

        def answer() -> None:
            loop.remove_reader(topic.doorbell)
            self._wake_readers()

        if not topic.arm():
            self._wake_readers()  # arming may have taken their ring
            return False
        loop.add_reader(topic.doorbell, answer)
        return True

    def _disown(self, error: Error) -> None:
        """In a forked child, which must not take or end what its parent reads."""
        self._queue.clear()
        self._topic, self._error = None, error

    # The control thread calls the rest.

    def _deliver(self, frame: awp.Frame) -> None:
        self._tick = frame.tick
        if self._newest_topic and not self._reliable:
            return
        fields = _HAS_TICK * (frame.tick is not None) | _HAS_SEND_TIME * (frame.ts_send_ns is not None)
        times = (frame.ts_mono_ns, frame.ts_send_ns or 0, frame.tick or 0)
        received = (frame.seq, *times, frame.flags, fields, frame.payload)
        try:
            last = self._queue[-1]
        except IndexError:
            last = None
        if len(self._queue) >= _MAX_QUEUED:
            if not isinstance(last, Overflow):
                self._queue.append(Overflow(f"{self.name} was read too slowly, and lost frames"))
        elif last and last is self._newest_topic:
            self._queue.insert(-1, received)  # it left inline before the channel moved
        else:
            self._queue.append(received)
        self._wake_readers()

    def _attach(self, topic: Topic) -> None:
        self._detach()
        self._newest_topic, self._error = topic, None
        self._queue.append(topic)
        self._wake_readers()

    def _detach(self) -> None:
        topic, self._newest_topic = self._newest_topic, None
        if topic:
            topic.end()

    def _end(self, error: Error) -> None:
        del self._newest  # which holds this channel, unseen by the collector
        self._detach()
        if not self._reliable:
            self._queue.clear()
        self._error = self._error or error
        self._wake_readers()


def is_sensor(declared: dict[str, Any]) -> bool:
    """A tensor/raw frame starts with a header of no defined layout."""
    return declared["modality"] != "tensor/raw" and {"dtype", "shape"} <= (declared.get("schema") or {}).keys()


def new_channel(pulse: Pulse, declared: dict[str, Any]) -> Channel[Frame]:
    schema = declared.get("schema") or {}
    if declared["modality"] in (STATE_MODALITY, FULL_STATE_MODALITY):
        return Channel(pulse, declared, JointState)
    if is_sensor(declared):
        channel = Channel(pulse, declared, Sample)
        channel._shape_like(np.broadcast_to(np.zeros((), schema["dtype"]), schema["shape"]))
        return channel
    if declared["modality"] == "image/raw" and schema.get("encoding") in COLOURS:
        return Channel(pulse, declared, Image, (schema["height"], schema["width"], COLOURS[schema["encoding"]]))
    return Channel(pulse, declared, Frame)


class Origin:
    """What gives a copied or pickled frame its kind, names, shape and clock. A pickle holds it once for all frames."""

    def __init__(self, pulse: Pulse, declared: dict[str, Any]) -> None:
        self.pulse, self.declared = pulse, declared
        self.maker: Channel[Frame] | None = None

    def __getstate__(self) -> tuple[Any, ...]:
        return self.declared, self.pulse.offset_ns, self.pulse.basis_ns, self.pulse.lockstep

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.pulse, self.maker = Pulse(), None
        self.declared, self.pulse.offset_ns, self.pulse.basis_ns, self.pulse.lockstep = state

    def __deepcopy__(self, _: object) -> "Origin":
        return self


def _revive(origin: Origin, header: tuple[int, int, int, int, int, int], payload: bytes) -> Frame:
    """Stored pickles name this function and Origin."""
    origin.maker = origin.maker or new_channel(origin.pulse, origin.declared)
    return origin.maker._make(*header, payload)
