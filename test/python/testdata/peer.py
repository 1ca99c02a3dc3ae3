"""One end of a topic: `peer.py KIND read|write`, with the topic, port and doorbell as descriptors 3 to 5."""

import select
import sys
import time

from awp_edge import Channel, Frame, _native

PATTERN = bytes(range(256)) * 21


def payload_of(seq):
    return PATTERN[seq % 256 :][: 1 + seq * 37 % 5000]


def read(kind):
    channel = Channel(_native.Pulse(), {"id": "test", "loss_class": "reliable"}, Frame)
    channel._attach(_native.Topic(3, 4, 5))
    held = [channel.read(50)]
    for _ in range(300):
        del held[:-1]
        held.append(channel.read(50))
        assert held[1].seq == held[0].seq + 1 or (kind != "ring" and held[1].seq > held[0].seq)
        for frame in held:
            assert frame.data.tobytes() == payload_of(frame.seq) and frame.ts_mono_ns == frame.seq * 1000
            assert frame.lent == (kind == "pool")


def write(_kind):
    topic, seq, hung_up = _native.Topic(3, 4, 5, writes=True), 1, select.poll()
    hung_up.register(5, select.POLLHUP)
    while not hung_up.poll(0):
        written = topic.publish(seq, seq * 1000, payload_of(seq))
        seq += written
        if not written or seq % 8 == 0:
            time.sleep(50e-6)


{"read": read, "write": write}[sys.argv[2]](sys.argv[1])
