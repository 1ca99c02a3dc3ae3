"""A webtransport agent on aioquic, written from docs/bindings/webtransport.md. It sends its setpoints on a stream."""

import asyncio
import json
import ssl
import struct
import sys
from urllib.parse import urlsplit

from aioquic.asyncio import QuicConnectionProtocol, connect
from aioquic.h3.connection import H3_ALPN, H3Connection
from aioquic.h3.events import DatagramReceived, HeadersReceived, WebTransportStreamDataReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import StreamDataReceived
from cryptography.hazmat.primitives import hashes
from job import Job, decode

order = json.loads(sys.argv[1])
url = urlsplit(order["endpoint"]["url"])
job = Job(order["channels"])


class Agent(QuicConnectionProtocol):
    def start(self):
        shown = self._quic.tls._peer_certificate.fingerprint(hashes.SHA256()).hex()
        assert shown in order["endpoint"]["x-awpedge.certificate_hashes"]
        self.session = self._quic.get_next_available_stream_id()
        request = {":method": "CONNECT", ":protocol": "webtransport", ":scheme": "https"}
        request |= {":authority": url.netloc, ":path": url.path}
        self.http.send_headers(self.session, [(k.encode(), v.encode()) for k, v in request.items()])
        self.transmit()

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.http = H3Connection(self._quic, enable_webtransport=True)
        self.hello = self.commands = None
        self.answers, self.partial, self.last_seq = {}, {}, {}
        self.datagrams = 0
        self.finished = asyncio.Event()

    def quic_event_received(self, event):
        if isinstance(event, StreamDataReceived) and event.stream_id in self.answers:
            self.answers[event.stream_id] += event.data  # aioquic would read these as HTTP/3
            return
        for part in self.http.handle_event(event):
            if isinstance(part, HeadersReceived):
                assert dict(part.headers)[b":status"] == b"200"
                self.hello = self.open_stream()
                self._quic.send_stream_data(self.hello, order["token"].encode(), end_stream=True)
            elif isinstance(part, DatagramReceived):
                self.datagrams += 1
                self.take(part.data)
            elif isinstance(part, WebTransportStreamDataReceived):
                self.read(part.stream_id, part.data)

    def open_stream(self):
        stream = self.http.create_webtransport_stream(self.session)
        self.answers[stream] = b""
        return stream

    def read(self, stream, data):
        buffer = self.partial.setdefault(stream, bytearray())
        buffer += data
        while len(buffer) >= 4 and len(buffer) >= (end := 4 + struct.unpack_from("<I", buffer)[0]):
            self.take(bytes(buffer[4:end]))
            del buffer[:end]
            if not stream & 2 and self._quic._streams[stream].sender._reset_error_code is None:
                self._quic.send_stream_data(stream, b"\0")

    def take(self, frame):
        channel, _, seq, _, _ = decode(frame)
        if seq <= self.last_seq.get(channel, -1):
            return
        self.last_seq[channel] = seq
        if setpoint := job.take(frame):
            self.commands = self.commands or self.open_stream()
            self._quic.send_stream_data(self.commands, struct.pack("<I", len(setpoint)) + setpoint)
        if job.done() and self.datagrams and self.answers[self.commands] and self.answers[self.hello] == b"ok":
            self.finished.set()


async def main():
    settings = QuicConfiguration(alpn_protocols=H3_ALPN, max_datagram_frame_size=65536, verify_mode=ssl.CERT_NONE)
    async with connect(url.hostname, url.port, configuration=settings, create_protocol=Agent) as agent:
        agent.start()
        await agent.finished.wait()
        print(json.dumps(job.report))


asyncio.run(main())
