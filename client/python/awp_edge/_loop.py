"""The control thread. Every session's connections live on its event loop, so that neither
inference nor a blocked loop of the policy's own can cost a session."""

import asyncio
import concurrent.futures
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ._native import Pulse

T = TypeVar("T")
Undo = Callable[[], None]
"""Runs on the control thread when a caller leaves early, since its work may have finished already."""

_SLICE_S = 0.02
_starting = threading.Lock()


@functools.cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="awp-edge", daemon=True).start()
    return loop


def control_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _loop_of(os.getpid())


def run(work: Coroutine[Any, Any, T], pulse: Pulse | None = None, undo: Undo | None = None) -> T:
    """Ctrl-C cancels the work. Given a pulse, waiting is a sign of life."""
    future = asyncio.run_coroutine_threadsafe(work, control_loop())
    try:
        # A signal that lands on another thread does not interrupt the wait.
        while not concurrent.futures.wait([future], timeout=_SLICE_S).done:
            if pulse:
                pulse.seen = True
    except BaseException:
        _leave(future, undo)
        raise
    return future.result()


async def run_async(work: Coroutine[Any, Any, T], pulse: Pulse | None = None, undo: Undo | None = None) -> T:
    """The signs of life come from the caller's loop, so they cease when that is blocked."""
    future = asyncio.run_coroutine_threadsafe(work, control_loop())
    mirror = asyncio.wrap_future(future)
    try:
        while not (await asyncio.wait([mirror], timeout=_SLICE_S))[0]:
            if pulse:
                pulse.seen = True
    except BaseException:
        _leave(future, undo)
        mirror.cancel()
        raise
    return mirror.result()


def _leave(future: concurrent.futures.Future[T], undo: Undo | None) -> None:
    future.cancel()
    if undo:
        control_loop().call_soon_threadsafe(undo)


_tasks: set[asyncio.Task[Any]] = set()


def detach(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Runs work on the present loop to its end, whether or not anyone waits for it or its error."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
