"""An agent's end of the webrtc binding on aiortc, following docs/bindings/webrtc.md.

It does the job that webrtc_test.go describes, given as JSON in its argument.
"""

import asyncio
import json
import struct
import sys

import websockets
from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription

LAST, WANTS_RECEIPT = 1, 2
PIECE = struct.Struct("<II")
ENVELOPE = struct.Struct("<4sBBHQQI")
job = json.loads(sys.argv[1])
seen = {"picture_bytes": 0, "states_while_paused": 0, "resyncs": 0, "receipts": 0, "moved": False}


class Commands:
    def __init__(self):
        self.channel, self.number, self.seq = None, 0, 0

    def send(self, time_ns, payload):
        self.seq += 1
        frame = ENVELOPE.pack(b"AWPF", 1, 1, job["servo"], self.seq, time_ns, len(payload)) + payload
        self.number += 1
        self.channel.send(PIECE.pack(LAST | WANTS_RECEIPT, self.number) + frame)


def read(channel, on_frame, on_request):
    pieces, highest = [], 0

    @channel.on("message")
    def _(message):
        nonlocal highest
        flags, number = PIECE.unpack_from(message)
        if 0 < (number - highest) % 2**32 < 2**31:
            highest = number
            pieces.append(message[PIECE.size :])
            if flags & LAST:
                on_frame(b"".join(pieces))
                pieces.clear()
        if flags & WANTS_RECEIPT:
            on_request(channel, message[: PIECE.size])


async def main():
    peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    peer.createDataChannel("awp", negotiated=True, id=0)
    commands, held, target, done = Commands(), [], [], asyncio.Event()

    def on_request(channel, receipt):
        if int(channel.label) == job["camera"] and seen["states_while_paused"] < job["pause"]:
            held.append((channel, receipt))
        else:
            channel.send(receipt)

    def on_frame(frame):
        magic, _, flags, channel_id, _, time_ns, length = ENVELOPE.unpack_from(frame)
        assert magic == b"AWPF"
        payload = frame[ENVELOPE.size :]
        if flags & 4:
            payload = payload[2 + int.from_bytes(payload[:2], "little") :]
        assert len(payload) == length
        seen["resyncs"] += bool(flags & 8)
        if channel_id == job["camera"]:
            seen["picture_bytes"] = length
        elif channel_id == job["proprio"]:
            on_state(time_ns, json.loads(payload)["q_rad"])
        if seen["moved"] and seen["picture_bytes"] and seen["receipts"]:
            done.set()

    def on_state(time_ns, q):
        if held:
            assert not seen["picture_bytes"], "the paused channel went on"
            seen["states_while_paused"] += 1
            while held and seen["states_while_paused"] == job["pause"]:
                on_request(*held.pop(0))
        if not target:
            target.extend([q[0] + 0.1, *q[1:]])
        seen["moved"] = abs(q[0] - target[0]) < 0.01
        if commands.channel:
            commands.send(time_ns, json.dumps({"q_target_rad": target}).encode())

    @peer.on("datachannel")
    def _(channel):
        if channel.protocol != "command":
            read(channel, on_frame, on_request)
        elif int(channel.label) == job["servo"]:
            commands.channel = channel
            channel.on("message", lambda _: seen.update(receipts=seen["receipts"] + 1))

    headers = {"Authorization": "Bearer " + job["token"]}
    async with websockets.connect(job["signaling"], subprotocols=["awp"], additional_headers=headers, proxy=None) as socket:
        await peer.setLocalDescription(await peer.createOffer())
        await socket.send(json.dumps({"type": "offer", "sdp": peer.localDescription.sdp}))
        await peer.setRemoteDescription(RTCSessionDescription(**json.loads(await socket.recv())))
        await asyncio.wait_for(done.wait(), 50)
    await peer.close()
    print(json.dumps(seen))


asyncio.run(main())
