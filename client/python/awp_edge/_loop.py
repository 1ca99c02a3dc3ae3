"""The control thread. Every session's connections live on its event loop, so that neither
inference nor a blocked loop of the policy's own can cost a session."""

import asyncio
import concurrent.futures
import functools
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
_starting = threading.Lock()


@functools.cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="awp-edge", daemon=True).start()
    return loop


def control_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _loop_of(os.getpid())


def start(work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
    return asyncio.run_coroutine_threadsafe(work, control_loop())


def run(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C cancels the work."""
    future = start(work)
    try:
        # A signal that lands on another thread does not interrupt the wait.
        while not concurrent.futures.wait([future], timeout=0.05).done:
            pass
        return future.result()
    finally:
        future.cancel()


async def run_async(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(start(work))


_tasks: set[asyncio.Task[Any]] = set()


def detach(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Runs work on the present loop to its end, whether or not anyone waits for it or its error."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
