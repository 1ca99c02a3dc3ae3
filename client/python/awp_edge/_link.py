"""One control connection, under awp-python's state machine. A session outlives its links."""

import asyncio
import contextlib
import logging
import ssl
import threading
import time
from collections.abc import Callable
from pathlib import Path
from socket import SOCK_STREAM
from typing import Any

import awp
from awp import jsonrpc
from websockets.asyncio.client import ClientConnection as WebSocket
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.typing import Subprotocol

from ._address import dial
from ._errors import Closed, Refused
from ._loop import detach
from ._native import Error

PROTOCOL_ERROR = 1002
_MAX_MESSAGE_BYTES = 256 << 20
_LOG_PATIENCE_S = 0.05
_logger = logging.getLogger("awp_edge")


def log(message: str, level: int = logging.WARNING) -> None:
    """A control thread cannot wait for a handler, whose lock may be held by the thread that is in stop()."""
    writer = threading.Thread(target=_logger.log, args=(level, message), name="awp-edge log", daemon=True)
    with contextlib.suppress(RuntimeError):  # the interpreter is exiting
        writer.start()
        writer.join(_LOG_PATIENCE_S)


class LinkLost(Error):
    """A connection is down, which the session may survive."""


async def open_websocket(
    url: str, token: str | None, tls: ssl.SSLContext | None, local: Path | None = None
) -> WebSocket:
    """Local is a Unix socket that stands in for the URL, unless there are TLS settings to use."""
    try:
        sock = dial(local, SOCK_STREAM) if local and not tls else None
        return await connect(
            "ws://localhost" if sock else url,
            sock=sock,
            subprotocols=[Subprotocol("awp")],
            additional_headers={"Authorization": f"Bearer {token}"} if token else None,
            ssl=(tls or True) if url.startswith("wss:") and not sock else None,
            compression=None,
            proxy=None,
            ping_interval=None,
            close_timeout=1,
            max_size=_MAX_MESSAGE_BYTES,
        )
    except InvalidStatus as error:
        if error.response.status_code == 401:
            raise Closed(f"{url} refused the token: set AWP_TOKEN to that of the robot's agent/token") from None
        raise LinkLost(f"{url}: {error}") from None
    except (OSError, WebSocketException) as error:
        raise LinkLost(f"{url}: {str(error) or type(error).__name__}") from None


class Link:
    def __init__(
        self,
        socket: WebSocket,
        protocol: awp.ClientConnection,
        on_event: Callable[[awp.Event], None],
        on_change: Callable[[], None],
    ) -> None:
        self.lost: str | None = None  # why
        self.heard_s = time.monotonic()
        self._socket, self._protocol, self._on_event, self._on_change = socket, protocol, on_event, on_change
        self._answers: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._sending = asyncio.Lock()
        self._closing: asyncio.Task[None] | None = None
        protocol.outgoing()  # meant for an earlier link
        detach(self._read())

    async def call(self, request_id: int, what: str) -> dict[str, Any]:
        """Sends a request that the protocol has just queued, and waits for its answer."""
        if self.lost:
            raise LinkLost(self.lost)
        answer: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()
        self._answers[request_id] = answer
        try:
            detach(self.flush())
            return await answer
        except awp.AwpError as error:
            raise Refused(what, error) from None
        finally:
            del self._answers[request_id]

    async def flush(self, *more: jsonrpc.Message) -> None:
        async with self._sending:
            if self.lost:
                return
            try:
                for message in (*self._protocol.outgoing(), *more):
                    await self._socket.send(jsonrpc.encode(message))
            except ConnectionClosed:  # the reader finds out
                pass
            except (TypeError, ValueError) as error:  # the callers of the messages behind it must not wait for ever
                self.drop(f"a message could not be sent: {error!r}")

    def drop(self, why: str, code: int = 1001, reason: str = "") -> asyncio.Task[None]:
        """Returns the closing of the socket."""
        if not self._closing:
            self.lost = why
            self._closing = detach(self._socket.close(code, reason))
            self._protocol.connection_lost()
            for answer in self._answers.values():
                if not answer.done():
                    answer.set_exception(LinkLost(why))
            self._on_change()
        return self._closing

    async def abandon_for_integer_range(self) -> None:
        """AWP-CTL-009."""
        events = self._protocol.abandon()
        await self.flush()
        await self.drop("the world sent an integer beyond 2^53-1", PROTOCOL_ERROR, "AWP_INTEGER_RANGE")
        for event in events:
            self._on_event(event)

    async def _read(self) -> None:
        try:
            while True:
                text = await self._socket.recv()
                if self.lost:
                    return
                self.heard_s = time.monotonic()
                await self._take(text)
        except ConnectionClosed as error:
            self.drop(f"the control connection was lost ({error})")
        except Exception as error:  # a link that nobody reads must not go on feeding the watchdog
            self.drop(f"the world's message could not be used: {error!r}", PROTOCOL_ERROR)

    async def _take(self, text: str | bytes) -> None:
        try:
            message = jsonrpc.decode(text)
        except awp.AwpError as error:
            if error.code != awp.ErrorCode.INTEGER_RANGE:
                raise
            return await self.abandon_for_integer_range()
        for event in self._protocol.receive(message):
            self._on_event(event)
            if isinstance(event, awp.Response | awp.ErrorResponse):
                self._answer(event)
        self._on_change()
        if jsonrpc.is_request(message):
            detach(self.flush())

    def _answer(self, event: awp.Response | awp.ErrorResponse) -> None:
        answer = self._answers.get(event.id)
        if not answer or answer.done():
            return
        if isinstance(event, awp.Response):
            answer.set_result(event.result)
        else:
            answer.set_exception(event.error)
