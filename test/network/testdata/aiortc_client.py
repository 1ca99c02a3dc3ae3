"""A webrtc agent on aiortc, written from docs/bindings/webrtc.md. It begins by holding back the camera's receipts."""

import asyncio
import json
import struct
import sys

import websockets
from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from job import Job

LAST, WANTS_RECEIPT = 1, 2
PIECE = struct.Struct("<II")


class Agent:
    def __init__(self, order):
        self.job, self.stall = Job(order["channels"]), order["stall"]
        self.servo, self.sent, self.receipts = None, 0, 0
        self.held = []
        self.done = asyncio.Event()

    def accept(self, channel):
        if channel.protocol != "command":
            self.read(channel)
        elif int(channel.label) == self.job.channels["servo_arm"]:
            self.servo = channel
            channel.on("message", self.count_receipt)

    def count_receipt(self, _):
        self.receipts += 1

    def stalled(self):
        return self.job.report["states_while_stalled"] < self.stall

    def read(self, channel):
        pieces, highest = [], 0

        @channel.on("message")
        def _(message):
            nonlocal highest
            flags, number = PIECE.unpack_from(message)
            if 0 < (number - highest) % 2**32 < 2**31:
                highest = number
                pieces.append(message[PIECE.size :])
                if flags & LAST:
                    self.take(b"".join(pieces))
                    pieces.clear()
            if not flags & WANTS_RECEIPT:
                return
            if int(channel.label) == self.job.channels["camera"] and self.stalled():
                self.held.append((channel, message[: PIECE.size]))
            else:
                channel.send(message[: PIECE.size])

    def take(self, frame):
        setpoint = self.job.take(frame)
        if setpoint and self.held and not self.job.report["picture_bytes"]:
            self.job.report["states_while_stalled"] += 1
        while self.held and not self.stalled():
            channel, receipt = self.held.pop(0)
            channel.send(receipt)
        if setpoint and self.servo:
            self.sent += 1
            self.servo.send(PIECE.pack(LAST | WANTS_RECEIPT, self.sent) + setpoint)
        if self.job.done() and self.receipts:
            self.done.set()


async def main(order):
    agent, peer = Agent(order), RTCPeerConnection(RTCConfiguration(iceServers=[]))
    peer.createDataChannel("awp", negotiated=True, id=0)
    peer.on("datachannel", agent.accept)
    url, headers = order["endpoint"]["signaling"], {"Authorization": "Bearer " + order["token"]}
    async with websockets.connect(url, subprotocols=["awp"], additional_headers=headers, proxy=None) as socket:
        await peer.setLocalDescription(await peer.createOffer())
        await socket.send(json.dumps({"type": "offer", "sdp": peer.localDescription.sdp}))
        await peer.setRemoteDescription(RTCSessionDescription(**json.loads(await socket.recv())))
        await agent.done.wait()
    await peer.close()
    print(json.dumps(agent.job.report))


asyncio.run(main(json.loads(sys.argv[1])))
