"""Control threads. Each session's connections live on an event loop of their own, so that neither
inference, a blocked loop of the policy's, nor another session can hold them up.

The policy's thread may be interrupted between any two bytecodes, and a signal handler may call stop()
there. So it shares no lock with any other thread: it posts to the loop, and waits on a lock of its own.
"""

import _thread
import asyncio
import contextlib
import os
import selectors
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from ._errors import INHERITED, Closed
from ._native import Pulse

T = TypeVar("T")
Undo = Callable[[], None]
"""Runs on the control thread when a caller leaves early, since its work may have finished already."""

_SLICE_S = 0.02  # of a wait, since a signal that lands on another thread does not interrupt it

_selectors: list[selectors.EpollSelector] = []
_vacant: deque[asyncio.AbstractEventLoop] = deque()  # they still answer the late calls of ended sessions
_tasks: set[asyncio.Task[Any]] = set()


def _start_loop() -> asyncio.AbstractEventLoop:
    selector = selectors.EpollSelector()
    loop = asyncio.SelectorEventLoop(selector)
    thread = threading.Thread(target=loop.run_forever, name="awp-edge", daemon=True)
    _thread.start_new_thread(thread.start, ())  # start() takes locks
    _selectors.append(selector)
    return loop


def _disown_loops() -> None:
    """A forked child must neither keep its parent's connections open, nor reach them from a finalizer."""
    for selector in _selectors:
        with open(os.devnull) as nothing:
            for descriptor in (selector.fileno(), *(key.fd for key in selector.get_map().values())):
                os.dup2(nothing.fileno(), descriptor, inheritable=False)
    _selectors.clear()
    _vacant.clear()


os.register_at_fork(after_in_child=_disown_loops)


class _Call(Generic[T]):
    """Work that a caller waits for. All but result() runs on the control thread."""

    _value: T

    def __init__(self, work: Coroutine[Any, Any, T], undo: Undo | None, finish: bool, wake: Callable[[], None]) -> None:
        self.left = False  # the caller sets it
        self.work: Coroutine[Any, Any, T] | None = work  # until it begins
        self._undo, self._cancellable, self._wake = undo, not finish, wake
        self._task: asyncio.Task[T] | None = None  # while it runs
        self._error: BaseException | None = None

    def attend(self) -> None:
        """Begins the work, and deals with a caller that has left. It polls, as a second interrupt may cost the news."""
        if self.work:
            self._task, self.work = detach(self.work), None
            self._task.add_done_callback(self._report)
        if self.left and self._cancellable:
            self._cancellable = False
            if self._task:
                self._task.cancel()
            if self._undo:
                self._undo()
        if self._task and self._cancellable:
            self._task.get_loop().call_later(_SLICE_S, self.attend)

    def _report(self, task: asyncio.Task[T]) -> None:
        """The caller must not be the one to free the task, whose finalizer would swallow an interrupt."""
        self._task = None
        self._error = asyncio.CancelledError() if task.cancelled() else task.exception()
        if not self._error:
            self._value = task.result()
        self._wake()

    def result(self) -> T:
        if self._error:
            raise self._error
        return self._value


class ControlThread:
    """One session's use of a thread. Any thread may call its methods."""

    def __init__(self) -> None:
        try:
            self._loop = _vacant.pop()
        except IndexError:
            self._loop = _start_loop()
        self._process = os.getpid()
        self._vacated = False

    @property
    def inherited(self) -> bool:
        """Whether this is a forked child, which does not have the thread."""
        return self._process != os.getpid()

    def vacate(self) -> None:
        """Leaves the thread to a later session. Only the thread itself calls this."""
        if not self._vacated:
            self._vacated = True
            _vacant.append(self._loop)

    def post(self, callback: Callable[..., object], *arguments: object) -> None:
        if self.inherited:
            raise Closed(INHERITED)
        self._loop.call_soon_threadsafe(callback, *arguments)

    def run(
        self, work: Coroutine[Any, Any, T], pulse: Pulse | None = None, undo: Undo | None = None, finish: bool = False
    ) -> T:
        """Ctrl-C cancels the work, unless it is to finish. Given a pulse, waiting is a sign of life."""
        gate = closed_gate()
        call = _Call(work, undo, finish, gate.release)
        try:
            self.post(call.attend)
            while not gate.acquire(timeout=_SLICE_S):
                if pulse:
                    pulse.seen = True
        except BaseException:
            call.left = True
            self._leave(call)
            raise
        return call.result()

    async def run_async(
        self, work: Coroutine[Any, Any, T], pulse: Pulse | None = None, undo: Undo | None = None, finish: bool = False
    ) -> T:
        """The signs of life come from the caller's loop, so they cease when that is blocked."""
        woken, wake = awaitable_gate()
        call = _Call(work, undo, finish, wake)
        try:
            self.post(call.attend)
            while not (await asyncio.wait([woken], timeout=_SLICE_S))[0]:
                if pulse:
                    pulse.seen = True
        except BaseException:
            call.left = True
            self._leave(call)
            raise
        return call.result()

    def _leave(self, call: _Call[T]) -> None:
        if not self.inherited:
            self.post(call.attend)
        elif call.work:
            call.work.close()


def closed_gate() -> _thread.LockType:
    """A lock for one wait: the waiter acquires it, and whoever wakes the waiter releases it."""
    gate = _thread.allocate_lock()
    gate.acquire()
    return gate


def awaitable_gate() -> tuple[asyncio.Future[None], Callable[[], None]]:
    """A future of the present loop, and the function with which any thread completes it."""
    loop, owner = asyncio.get_running_loop(), _thread.get_ident()
    woken = loop.create_future()

    def wake() -> None:
        with contextlib.suppress(RuntimeError):  # its loop has closed
            if _thread.get_ident() != owner:
                loop.call_soon_threadsafe(wake)
            elif not woken.done():
                woken.set_result(None)

    return woken, wake


def detach(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Runs work on the present loop to its end, whether or not anyone waits for it or its error."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
