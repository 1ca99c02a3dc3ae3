"""A session's life: opening, streams, resumption and the end. It runs on the session's control thread."""

import asyncio
import logging
import time
from collections import deque
from typing import Any

import awp
from awp import frames, jsonrpc

from ._actions import Actions
from ._channel import new_channel
from ._errors import INHERITED, Closed, Refused
from ._heartbeat import Heartbeat
from ._link import Link, LinkLost, log, open_websocket
from ._loop import detach
from ._native import Error, Sender
from ._options import Options, find
from ._params import plain
from ._state import State
from ._streams import STREAMS, Stream, WsStream

_STEP_TIMEOUT_S = 15  # for a world that accepts and then says nothing
_DIAL_TIMEOUT_S = 5
_RETRY_S = 0.1
_CLOSE_GRACE_S = 2
_MAX_EVENTS = 256

MAX_UNSENT_SETPOINTS = 4096


class Core(State):
    id: str

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.actions = Actions(self)
        self.heartbeat = Heartbeat(self, self.actions)
        self.events: deque[dict[str, Any]] = deque(maxlen=_MAX_EVENTS)
        self.stream: Stream | None = None  # None while frames travel inline
        self.opened = self.attaching = self.closing = False
        self.servos: dict[str, Sender] = {}  # the newest on each command channel, whose seq the next continues
        self._setpoints: dict[tuple[int, int], awp.Frame] = {}  # unsent: a channel's newest, or all if it is reliable
        self._sender: asyncio.Task[None] | None = None

    @property
    def binding(self) -> str:
        return self.stream.name if self.stream else "inline"

    async def open(self) -> None:
        try:
            await self._initialize()
        except BaseException as error:
            self.control.vacate()
            if not isinstance(error, LinkLost):
                raise
            advice = "is `awp-edge run` running? A container needs the host's network, or AWP_URL"
            raise Closed(f"cannot reach the world: {error}; {advice}") from None
        try:
            await self._open_session()
            for _ in range(4):  # AWP-CLK-008
                async with asyncio.timeout(_STEP_TIMEOUT_S):
                    await self.link.call(self.protocol.ping(), "ping")
            await self._attach()
        except BaseException as error:
            await asyncio.shield(detach(self.close()))
            if isinstance(error, LinkLost | TimeoutError):
                raise Closed(f"the session could not begin: {str(error) or 'the world does not answer'}") from None
            raise
        self.opened = True
        detach(self._maintain())

    def abandon(self) -> None:
        """Closes a session whose caller has left."""
        if self.opened:
            detach(self.close())
        else:
            self.control.vacate()

    def disown(self) -> None:
        """Runs in a forked child, whose copy of the session must not touch the parent's shared memory."""
        self.ended = Closed(INHERITED)
        for channel in self.channels.values():
            channel._disown(self.ended)
        for servo in self.servos.values():
            servo._topic = None

    async def _initialize(self) -> None:
        address = self.address
        socket = await open_websocket(address.url, address.token, self.options.tls, address.control_socket)
        self.link = Link(socket, self.protocol, self.take_event, self.announce)
        try:
            async with asyncio.timeout(_STEP_TIMEOUT_S):
                self.manifest = await self.link.call(self.protocol.initialize(), "initialize")
        except BaseException as error:
            await self.link.drop("initialize failed")
            if isinstance(error, TimeoutError):
                raise LinkLost("it does not answer") from None
            raise

    async def _open_session(self) -> None:
        """Waits out another session's hold on the embodiment."""
        request, patience_s = plain(self.options.session_open(self.manifest)), self.options.patience_s
        for name in self.options.subscribe:
            self.channels[name] = new_channel(self.pulse, find(self.manifest["observation_channels"], "channel", name))
        deadline, told = time.monotonic() + patience_s, False
        while True:
            try:
                async with asyncio.timeout(_STEP_TIMEOUT_S):
                    ready = await self.link.call(self.protocol.open_session(**request), "the session")
                break
            except Refused as refusal:
                if refusal.code != awp.ErrorCode.EMBODIMENT_UNAVAILABLE or not refusal.retryable:
                    raise
                if time.monotonic() >= deadline:
                    refusal.args = (f"{refusal}; stop the policy that holds it, or connect as an observer",)
                    raise
            if not told:
                why = "a dead policy keeps it until its reconnect window ends"
                log(f"another session holds the robot; waiting up to {patience_s:g} s, since {why}")
            told = True
            await asyncio.sleep(_RETRY_S)
        if not self.protocol.ready:
            raise Closed("the world's session.ready is not valid")
        if withheld := self.channels.keys() - self.protocol.channels.keys():
            raise Closed(f"the world did not grant {', '.join(withheld)} to this session")
        self.id, self.pulse.lockstep = ready["session_id"], self.protocol.lockstep
        # Checking a schema holds the GIL for longer than a step of a 1 kHz policy.
        self.protocol.validate = False
        detach(self.heartbeat.run(self.link))

    def take_event(self, event: awp.Event) -> None:
        match event:
            case awp.FrameReceived() if event.channel in self.channels:
                self.channels[event.channel]._deliver(event.frame)
                if self.pulse.lockstep:
                    self.announce()
            case awp.ActionUpdated():
                self.actions.take_status(event.status)
            case awp.WorldEvent():
                self.events.append(event.params)
                if event.event in ("e_stop_engaged", "e_stop_released"):
                    self.e_stopped = event.event == "e_stop_engaged"
            case awp.SessionStateChanged(state="closed") if not self.closing:
                self._end(f"the world closed the session ({event.reason})")
            case awp.Response(method="ping"):
                self.heartbeat.set_clock(self.stream)
            case awp.ProtocolViolation():
                log(event.detail, logging.DEBUG)

    async def _attach(self) -> None:
        """Moves the channels to the first endpoint that works. Fails only if that is not the binding insisted on."""
        insisted, failures = self.options.binding, []
        endpoints = self.protocol.stream_endpoints
        for endpoint in endpoints:
            if endpoint["binding"] not in STREAMS or insisted not in (None, endpoint["binding"]):
                continue
            self.stream = stream = STREAMS[endpoint["binding"]](self, endpoint, self.take_event)
            try:
                async with asyncio.timeout(_DIAL_TIMEOUT_S):
                    await stream.open()
                break
            except (Error, TimeoutError) as error:
                failures.append(f"{stream.name}: {str(error) or 'no answer'}")
                self._detach(failures[-1])
        if insisted not in (None, self.binding):
            offered = f"the world offers only {', '.join(endpoint['binding'] for endpoint in endpoints)}"
            raise Closed(f"binding {insisted} is required, but {'; '.join(failures) or offered}")
        if failures:
            log(f"frames fall back to {self.binding}, because of {'; '.join(failures)}")
        for channel in self.channels.values():
            channel.binding = self.binding_of(channel.name)
            if insisted not in (None, channel.binding):
                raise Closed(f"the world does not carry channel {channel.name} on {insisted}")
        self.heartbeat.set_clock(self.stream)
        self.attaching = False
        self.announce()

    def binding_of(self, channel: str) -> str:
        return self.binding if self.stream and self.stream.carries(self.protocol.channels.get(channel)) else "inline"

    def _detach(self, why: str) -> None:
        stream, self.stream = self.stream, None
        if stream:
            stream.close(why)

    async def _maintain(self) -> None:
        try:
            while True:
                await self.until(lambda: self.link.lost or (self.stream and self.stream.lost))
                self.attaching, stream = True, self.stream
                self._detach("the control connection was lost")
                await asyncio.sleep(0.02)  # lets the control channel say first if the whole session is over
                if self.ended or self.closing:
                    return
                if self.link.lost:
                    await self._resume(self.link.lost)
                    await self._attach()
                elif stream:
                    log(f"the {stream.name} stream was lost ({stream.lost}); reconnecting")
                    await self._attach()
                    if not self.stream:  # a world sends inline again only after a resumption
                        self.link.drop("no stream could be reconnected")
        except Exception as error:
            self._end(str(error))

    async def _resume(self, why: str) -> None:
        ready = self.protocol.ready
        if not ready:
            raise Closed(why)
        log(f"{why}; resuming the session")
        self.resuming, obstacle = True, "the world does not answer"
        try:
            async with asyncio.timeout(max(1, ready.get("reconnect_window_ms", 0) / 1000)):
                while obstacle := await self._try_to_resume():
                    await asyncio.sleep(_RETRY_S)
        except (TimeoutError, Error) as error:
            raise Closed(f"{why}, and the session could not be resumed: {str(error) or obstacle}") from None
        self.resuming = False
        detach(self.heartbeat.run(self.link))
        self.announce()

    async def _try_to_resume(self) -> str:
        """Returns after the replay, so that nobody resubmits an action that it reports (AWP-AGT-007)."""
        if self.ended:
            raise self.ended
        try:
            await self._initialize()
            await self.link.call(self.protocol.resume(), "session.resume")
            await self.until(lambda: not self.protocol.replaying or self.link.lost)
        except LinkLost as error:
            return str(error)
        return self.link.lost or ""

    def queue_setpoint(self, frame: awp.Frame, reliable: bool) -> None:
        if not reliable or len(self._setpoints) < MAX_UNSENT_SETPOINTS:  # the gap fails the action
            self._setpoints[frame.channel_id, frame.seq if reliable else 0] = frame
        if not self._sender or self._sender.done():
            self._sender = detach(self._send_setpoints())

    async def _send_setpoints(self) -> None:
        while self._setpoints:
            frame = self._setpoints.pop(next(iter(self._setpoints)))
            if isinstance(self.stream, WsStream) and self.stream.carries(frame.channel_id):
                await self.stream.send(frame)
            else:
                await self.link.flush(jsonrpc.notification("cmd.frame", frames.to_inline(frame)))

    async def close(self) -> None:
        """The world cancels the live actions, and answers when the robot is at rest."""
        if self.closing or self.ended:
            await self.until(lambda: self.ended)
            return
        self.closing = True
        self.actions.withdraw()
        try:
            if self.protocol.ready and not self.link.lost and not self.resuming:
                longest_ms = max(
                    (schema.get("max_abort_ms", 0) for schema in self.manifest["action_schemas"]), default=0
                )
                self.heartbeat.report()
                async with asyncio.timeout(_CLOSE_GRACE_S + longest_ms / 1000):
                    await self.link.call(self.protocol.close(), "session.close")
        except (TimeoutError, Error) as error:
            log(f"the world did not confirm the close, so its watchdog stops the robot: {error!r}")
        finally:
            self._end("the session is closed")
            await self.link.drop("the session is closed")

    def _end(self, why: str) -> None:
        if self.ended:
            return
        self.ended = Closed(why)
        self.actions.end_all(self.ended)
        self._detach(why)
        for channel in self.channels.values():
            channel._end(self.ended)
        self.link.drop(why, 1000)
        self.announce()
        self.control.vacate()
