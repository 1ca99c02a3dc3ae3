"""An observation channel, whichever binding carries it at the moment."""

import asyncio
import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import awp

from ._errors import Overflow
from ._native import Error, Frame, Image, JointState, Pulse, Receiver, Topic
from ._options import STATE_MODALITY

F_co = TypeVar("F_co", bound=Frame, covariant=True)

COLOURS = {"rgb8": 3, "bgr8": 3, "rgba8": 4, "mono8": 1}
_MAX_QUEUED = 4096
_HAS_TICK, _HAS_SEND_TIME = 1, 4


class Channel(Receiver[F_co]):
    """Threads or tasks that read it at once share its frames: each frame goes to one of them.

    The base class reads shared memory by itself. When it has no topic it calls the methods here,
    which give it the next topic or a frame from the network.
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
        self.binding = "inline"
        """What carries its frames at the moment."""
        self._reliable = declared["loss_class"] == "reliable"
        self._turn = asyncio.Lock()  # the doorbell and _wake_task serve one task
        self._changed = threading.Condition()  # guards the next three
        self._queue: deque[Topic | awp.Frame | Overflow] = deque()
        self._error: Error | None = None
        self._wake_task: Callable[[], object] | None = None
        # The control thread's own.
        self._newest_topic: Topic | None = None
        self._tick: int | None = None

    def __iter__(self) -> Iterator[F_co]:
        while True:
            yield self.read()

    def _take_queued(self) -> F_co | None:
        with self._changed:
            while self._queue:
                item = self._queue.popleft()
                if isinstance(item, Overflow):
                    raise item
                if isinstance(item, Topic):
                    self._topic = item
                    return None
                fields = _HAS_TICK * (item.tick is not None) | _HAS_SEND_TIME * (item.ts_send_ns is not None)
                times = (item.ts_mono_ns, item.ts_send_ns or 0, item.tick or 0)
                if frame := self._present(item.seq, *times, item.flags, fields, item.payload):
                    return frame
            if self._error:
                raise self._error.with_traceback(None)
            return None

    def _await_queued(self, timeout_s: float) -> None:
        with self._changed:
            if not self._queue and not self._error:
                self._changed.wait(min(timeout_s, 0.05))

    def _leave(self, topic: Topic) -> None:
        self._topic = None
        topic.end()

    def _raise_silent(self, timeout_s: float) -> NoReturn:
        raise TimeoutError(f"no frame came on {self.name} in {timeout_s:g} s; `awp-edge status` shows its source")

    async def _read_async(self) -> F_co:
        await asyncio.sleep(0)  # so that a policy that always finds a frame still lets other tasks run
        async with self._turn:
            return await self._await_frame()

    async def _await_frame(self) -> F_co:
        loop = asyncio.get_running_loop()
        while (frame := self.poll()) is None:
            woken = asyncio.Event()
            if topic := self._topic:
                if topic.arm():
                    loop.add_reader(topic.doorbell, woken.set)
                    try:
                        await woken.wait()
                    finally:
                        loop.remove_reader(topic.doorbell)
                continue
            with self._changed:
                if self._queue or self._error:
                    continue
                self._wake_task = functools.partial(loop.call_soon_threadsafe, woken.set)
            await woken.wait()
        return frame

    # The control thread calls the rest.

    def _deliver(self, frame: awp.Frame) -> None:
        self._tick = frame.tick
        if self._reliable or not self._newest_topic:
            self._put(frame)

    def _attach(self, topic: Topic) -> None:
        self._detach()
        self._newest_topic, self._error = topic, None
        self._put(topic)

    def _detach(self) -> None:
        topic, self._newest_topic = self._newest_topic, None
        if topic:
            topic.end()

    def _end(self, error: Error) -> None:
        self._detach()
        self._error = self._error or error
        self._put(None)

    def _put(self, item: Topic | awp.Frame | None) -> None:
        with self._changed:
            if not self._reliable:
                self._queue.clear()
            if isinstance(item, awp.Frame) and len(self._queue) >= _MAX_QUEUED:
                if not isinstance(self._queue[-1], Overflow):
                    self._queue.append(Overflow(f"{self.name} was read too slowly, and lost frames"))
            elif isinstance(item, awp.Frame) and self._queue and self._queue[-1] is self._newest_topic:
                self._queue.insert(-1, item)  # it left inline before the channel moved
            elif item:
                self._queue.append(item)
            self._changed.notify_all()
            wake, self._wake_task = self._wake_task, None
        if wake:
            with contextlib.suppress(RuntimeError):  # its loop has closed
                wake()


def new_channel(pulse: Pulse, declared: dict[str, Any]) -> Channel[Frame]:
    schema = declared.get("schema") or {}
    if declared["modality"] == STATE_MODALITY:
        return Channel(pulse, declared, JointState)
    if declared["modality"] == "image/raw" and schema.get("encoding") in COLOURS:
        return Channel(pulse, declared, Image, (schema["height"], schema["width"], COLOURS[schema["encoding"]]))
    return Channel(pulse, declared, Frame)
