"""What the aioquic and grpcio clients share: the frame layout, and the job of moving a joint by 0.1 rad."""

import json
import struct

HEADER = struct.Struct("<4sBBHQQI")


def decode(data):
    """Returns the channel, flags, seq, time and payload."""
    magic, version, flags, channel, seq, time_ns, length = HEADER.unpack_from(data)
    assert (magic, version) == (b"AWPF", 1)
    start = HEADER.size + (2 + struct.unpack_from("<H", data, HEADER.size)[0] if flags & 4 else 0)
    assert len(data) - start == length
    return channel, flags, seq, time_ns, data[start:]


class Job:
    def __init__(self, channels):
        self.channels = channels
        self.report = {"picture_bytes": 0, "resyncs": [], "states_while_stalled": 0, "moved": False}
        self.target = None
        self.sent = 0

    def take(self, data):
        """Notes a frame, and returns the setpoint that answers it, if any."""
        channel, flags, _, time_ns, payload = decode(data)
        if flags & 8:
            self.report["resyncs"] = sorted({*self.report["resyncs"], channel})
        if channel == self.channels["camera"]:
            self.report["picture_bytes"] = len(payload)
        if channel != self.channels["proprio"]:
            return None
        position = json.loads(payload)["q_rad"]
        self.target = self.target or [position[0] + 0.1, *position[1:]]
        self.report["moved"] = abs(position[0] - self.target[0]) < 0.01
        self.sent += 1
        setpoint = json.dumps({"q_target_rad": self.target}).encode()
        return HEADER.pack(b"AWPF", 1, 1, self.channels["servo_arm"], self.sent, time_ns, len(setpoint)) + setpoint

    def done(self):
        return self.report["moved"] and self.report["picture_bytes"] > 0 and len(self.report["resyncs"]) == 3
