"""The agent's ends of the stream bindings: docs/bindings/shm.md and docs/bindings/ws.md."""

import asyncio
import contextlib
import os
import socket
import struct
from collections.abc import Callable
from typing import Any

import awp
from awp import frames
from websockets.asyncio.client import ClientConnection as WebSocket
from websockets.exceptions import ConnectionClosed

from ._address import OTHER_USER_ADVICE, dial
from ._channel import Channel
from ._link import PROTOCOL_ERROR, LinkLost, open_websocket
from ._loop import detach
from ._native import Error, Frame, Pulse, Topic
from ._state import State


class Stream:
    """A connection that carries some of a session's channels."""

    def __init__(self, state: State, endpoint: dict[str, Any], on_event: Callable[[awp.Event], None]) -> None:
        self.name: str = endpoint["binding"]
        self.lost: str | None = None  # why
        self._state, self._endpoint, self._on_event = state, endpoint, on_event

    def carries(self, channel_id: int | None) -> bool:
        listed = self._endpoint.get("channels")
        return listed is None or channel_id in listed

    async def open(self) -> None:
        raise NotImplementedError

    async def await_channel(self, channel: Channel[Frame]) -> None:
        """Returns when a channel that was just granted can be read."""

    def forget(self, name: str) -> None:
        """Lets go of a channel that is no longer subscribed."""

    def close(self, why: str) -> None:
        self.lost = self.lost or why
        self._state.announce()


class WsStream(Stream):
    _socket: WebSocket | None = None

    async def open(self) -> None:
        state = self._state
        self._socket = await open_websocket(self._endpoint["url"], state.protocol.session_token, state.options.tls)
        detach(self._read(self._socket))

    async def _read(self, connection: WebSocket) -> None:
        """Reads eagerly, so that no frame grows stale in the library's queue."""
        state = self._state
        try:
            while not self.lost:
                data = await connection.recv()
                await state.until(lambda: not state.subscribing)  # a frame may overtake its channel's grant
                for event in state.protocol.receive_frame(data if isinstance(data, bytes) else b""):
                    self._on_event(event)
        except awp.AwpError as error:
            if error.code == awp.ErrorCode.INTEGER_RANGE:
                await state.link.abandon_for_integer_range()
            await connection.close(PROTOCOL_ERROR, error.message)  # AWP-DAT-010
            self.close(str(error))
        except (ConnectionClosed, Error) as error:
            self.close(str(error))

    async def send(self, frame: awp.Frame) -> None:
        if self._socket:
            with contextlib.suppress(ConnectionClosed):
                await self._socket.send(frames.encode(frame))

    def close(self, why: str) -> None:
        if self._socket:
            detach(self._socket.close())
        super().close(why)


_HELLO = b"AWPS" + struct.pack("<I", 1)
_MESSAGE = struct.Struct("<HHIqQQ")
_OBSERVATION, _COMMAND, _READY, _FAILURE = 1, 2, 3, 4
_DESCRIPTORS = 3
_RECEIPT = b"AWPM"


class ShmStream(Stream):
    def __init__(self, state: State, endpoint: dict[str, Any], on_event: Callable[[awp.Event], None]) -> None:
        super().__init__(state, endpoint, on_event)
        self.commands: dict[str, Topic] = {}
        self.origin_ns: int | None = None
        self._socket: socket.socket | None = None
        self._mapped: dict[str, Channel[Frame]] = {}  # the readers of the topics, by name
        self._refusals: dict[int, str] = {}

    async def open(self) -> None:
        state = self._state
        path = state.address.frame_socket(self._endpoint["url"])
        try:
            self._socket = dial(path, socket.SOCK_SEQPACKET)
            self._socket.send(_HELLO + str(state.protocol.session_token).encode())
        except PermissionError:
            raise LinkLost(f"{path} is closed to this user: {OTHER_USER_ADVICE}") from None
        except OSError as error:
            advice = "shm needs the robot's own machine, and AWP_EDGE_STATE_DIR to lead to its agent/"
            raise LinkLost(f"{path}: {error.strerror}; {advice}") from None
        asyncio.get_running_loop().add_reader(self._socket, self._read, self._socket)
        await state.until(lambda: self.origin_ns is not None or self.lost)
        if self.lost:
            raise LinkLost(self.lost)
        state.address.local |= path.parent == state.address.agent_dir

    def _read(self, connection: socket.socket) -> None:
        descriptors: list[int] = []
        try:
            data, descriptors, _, _ = socket.recv_fds(connection, 1024, _DESCRIPTORS, socket.MSG_CMSG_CLOEXEC)
            if data:
                self._take(data, descriptors)
            else:
                self.close("the world hung up")
        except (BlockingIOError, ConnectionResetError):  # a reset comes ahead of the world's last message
            pass
        except (OSError, Error, struct.error) as error:
            self.close(str(error))
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
            self._state.announce()

    def _take(self, data: bytes, descriptors: list[int]) -> None:
        kind, channel_id, wants_receipt, origin_ns, seq_offset, first_seq = _MESSAGE.unpack_from(data)
        text = data[_MESSAGE.size :].decode(errors="replace")
        if kind in (_OBSERVATION, _COMMAND) and len(descriptors) != _DESCRIPTORS:
            raise Error(f"channel {text} came without its descriptors; has this process too many open files?")
        if kind == _OBSERVATION and text in self._state.channels:
            self._refusals.pop(channel_id, None)
            topic = Topic(*descriptors, origin_ns=origin_ns, seq_offset=seq_offset, first_seq=first_seq)
            self._reader_of(self._state.channels[text])._attach(topic)
        elif kind == _COMMAND:
            self.commands[text] = Topic(*descriptors, writes=True, origin_ns=origin_ns)
        elif kind == _READY:
            self.origin_ns = origin_ns
        elif kind == _FAILURE and channel_id == 0:
            raise Error(f"the world reports: {text}")
        elif kind == _FAILURE:
            self._refusals[channel_id] = text
            for name, channel in self._state.channels.items():
                if self._state.protocol.channels.get(name) == channel_id:
                    channel._end(Error(f"channel {name} is refused: {text}"))
        if kind in (_OBSERVATION, _COMMAND) and wants_receipt and self._socket:
            with contextlib.suppress(ConnectionError):  # the next read says why
                self._socket.send(_RECEIPT)

    def _reader_of(self, channel: Channel[Frame]) -> Channel[Frame]:
        if channel.name not in self._mapped:
            self._mapped[channel.name] = channel
            if self._state.pulse.lockstep:
                self._mapped[channel.name] = Channel(Pulse(), channel.declared, Frame)
                detach(self._copy_ticks(self._mapped[channel.name], channel))
        return self._mapped[channel.name]

    async def _copy_ticks(self, source: Channel[Frame], channel: Channel[Frame]) -> None:
        """A tick is complete only when its frames are here, so in lockstep this thread takes them."""
        while True:
            frame = await source._read_async()
            payload = frame.data.tobytes()
            channel._deliver(awp.Frame(0, frame.seq, frame.ts_mono_ns, payload, resync=frame.resync, tick=frame.tick))
            self._state.announce()

    async def await_channel(self, channel: Channel[Frame]) -> None:
        channel_id = self._state.protocol.channels[channel.name]
        await self._state.until(lambda: channel.name in self._mapped or channel_id in self._refusals or self.lost)
        if channel_id in self._refusals:
            raise Error(f"channel {channel.name} is refused: {self._refusals.pop(channel_id)}")

    def forget(self, name: str) -> None:
        if reader := self._mapped.pop(name, None):
            reader._end(Error(f"channel {name} is no longer subscribed"))

    def close(self, why: str) -> None:
        for name, reader in self._mapped.items():
            if reader is self._state.channels.get(name):
                reader._detach()
            else:
                reader._end(LinkLost(why))
        self._mapped.clear()
        self.commands.clear()
        if self._socket:
            asyncio.get_running_loop().remove_reader(self._socket)
            self._socket.close()
            self._socket = None
        super().close(why)


STREAMS: dict[str, type[Stream]] = {"shm": ShmStream, "ws": WsStream}
