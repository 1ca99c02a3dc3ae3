"""A client made from docs/bindings/shm.md and nothing of awp-edge's. It sends the page's own messages.

Python has no fences. A system call stands in for each.
"""

import json
import mmap
import os
import re
import select
import socket
import struct
import sys
import time
from pathlib import Path
from urllib.parse import unquote

from websockets.sync.client import connect

PAGE = [json.loads(block) for block in re.findall(r"```json\n(.*?)```", Path(sys.argv[1]).read_text(), re.S)]
HEADER = struct.Struct("<QqqQqIBBH")
SLOT, POOL, RING = 1, 2, 3
fence = os.sched_yield


def load(memory, form, offset):
    return struct.unpack_from(form, memory, offset)[0]


def store(memory, form, offset, value):
    memoryview(memory)[offset : offset + struct.calcsize(form)].cast(form)[0] = value


class Control:
    def __init__(self, ws):
        self.ws, self.calls, self.states, self.status_seq = ws, 0, {}, 0

    def take(self):
        message = json.loads(self.ws.recv())
        params = message.get("params", {})
        self.status_seq = max(self.status_seq, params.get("status_seq", 0))
        if message.get("method") == "action.status":
            self.states[params["action_id"]] = params["state"]
        if message.get("method") == "ping":
            now = time.monotonic_ns()
            result = {"origin_ns": params["origin_ns"], "receive_ns": now, "transmit_ns": now}
            self.ws.send(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}))
        return message

    def call(self, method, **changes):
        (message,) = (m for m in PAGE if m["method"] == method)
        self.calls += 1
        self.ws.send(json.dumps({"jsonrpc": "2.0", "id": self.calls, **message, "params": message["params"] | changes}))
        while "method" in (answer := self.take()):
            pass
        assert "result" in answer, answer
        return answer["result"]

    def await_state(self, state):
        while self.states.get("a1") != state:
            assert self.states.get("a1") != "failed"
            self.take()


def mapped(file, writable):
    return mmap.mmap(file, os.fstat(file).st_size, prot=mmap.PROT_READ | mmap.PROT_WRITE * writable)


class Channel:
    def __init__(self, message, files):
        kind, _, _, self.origin_ns, _, self.first_seq = struct.unpack_from("<HHIqQQ", message)
        magic, version, self.kind, self.body, self.stride = struct.unpack("<4sII12xI4xI", os.pread(files[0], 36, 0))
        assert (magic, version) == (b"AWPT", 1)
        self.topic, self.port = mapped(files[0], kind == 2 or self.kind == RING), mapped(files[1], kind == 1)
        self.doorbell = socket.socket(fileno=files[2])
        self.cells, self.taken, self.rung = (128, 128 + self.body // 2), 0, 0

    def newest(self):
        versions = [load(self.topic, "Q", cell) for cell in self.cells]
        return max(((version, -i) for i, version in enumerate(versions) if version % 2 == 0), default=(0, 0))

    def take_slot(self):
        version, cell = self.newest()
        at = self.cells[-cell]
        if version <= self.taken:
            return None
        fence()
        record = self.topic[at + 16 : at + 16 + load(self.topic, "I", at + 8)]
        fence()
        if load(self.topic, "Q", at) != version:
            return None
        self.taken, header = version, HEADER.unpack_from(record)
        if header[0] < self.first_seq or header[1] < self.origin_ns:
            return None
        if self.kind == SLOT:
            return header, record[48:]
        store(self.port, "I", 128, header[8] + 1)
        fence()
        current = all(load(self.topic, "Q", cell) <= version + 1 for cell in self.cells)
        start = 4096 + header[8] * self.stride
        payload = self.topic[start : start + header[5]]
        store(self.port, "I", 128, 0)
        return (header, payload) if current else None

    def take_ring(self):
        if load(self.topic, "Q", 128) == self.taken:
            return None
        fence()
        size = self.body - 256
        data, at = self.topic[384 : 384 + size] * 2, self.taken % size
        length = load(data, "Q", at)
        self.taken += 8 + (length + 7) // 8 * 8
        store(self.topic, "Q", 256, self.taken)
        return HEADER.unpack_from(data, at + 8), data[at + 56 : at + 8 + length]

    def read(self):
        take = self.take_ring if self.kind == RING else self.take_slot
        while not (frame := take()):
            store(self.port, "I", 8, load(self.port, "I", 8) + 1)
            fence()
            if frame := take():
                break
            select.select([self.doorbell], [], [])
            assert self.doorbell.recv(64), "the channel has ended"
        return frame

    def write(self, seq, payload):
        version, cell = self.newest()
        at = self.cells[1 + cell]
        record = HEADER.pack(seq, time.monotonic_ns(), 0, 0, 0, len(payload), 1, 0, 0) + payload
        store(self.topic, "Q", at, version + 1)
        fence()
        store(self.topic, "I", at + 8, len(record))
        self.topic[at + 16 : at + 16 + len(record)] = record
        fence()
        store(self.topic, "Q", at, version + 2)
        fence()
        if (asked := load(self.port, "I", 8)) != self.rung:
            self.rung = asked
            self.doorbell.send(b"\0", socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)


def take_message(handshake, channels):
    message, files, _, _ = socket.recv_fds(handshake, 1024, 3)
    kind, _, code = struct.unpack_from("<HHI", message)
    assert kind != 4, message[32:]
    if kind in (1, 2):
        channels[message[32:].decode()] = Channel(message, files)
        if code == 1:
            handshake.send(b"AWPM")
    return kind


def run(control):
    control.call("initialize")
    ready = control.call("session.open")
    (url,) = (endpoint["url"] for endpoint in ready["stream_endpoints"] if endpoint["binding"] == "shm")
    handshake, channels = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET), {}
    handshake.connect(unquote(url.removeprefix("unix://")))
    handshake.send(b"AWPS" + struct.pack("<I", 1) + ready["session_token"].encode())
    while take_message(handshake, channels) != 3:
        pass
    control.call("obs.subscribe")
    for _ in range(3):
        take_message(handshake, channels)
    joints, camera, arm_state = channels["joints"], channels["camera"], channels["arm_state"]
    assert (joints.kind, camera.kind, arm_state.kind) == (SLOT, POOL, RING)
    pixels = camera.read()[1]
    assert len(pixels) == 160 * 120 * 3 and len(set(pixels)) > 1
    assert [json.loads(arm_state.read()[1])["phase"] for _ in range(2)] == ["idle", "idle"]

    header, state = joints.read()
    n = load(state, "I", 0)
    target = struct.pack("<d", 0.3) + state[80 : 72 + 8 * n]
    control.call("action.submit", basis_ts_mono_ns=header[1] - joints.origin_ns)
    control.await_state("executing")
    seq = 0
    while abs(load(state, "d", 72) - 0.3) > 1e-3:
        seq += 1
        channels["servo_arm_packed"].write(seq, target)
        state = joints.read()[1]
        if seq % 100 == 1:
            control.call("ping", origin_ns=time.monotonic_ns(), last_status_seq=control.status_seq)
            assert control.states["a1"] == "executing"
    assert 0 < load(state, "Q", 8) <= seq
    control.call("action.cancel")
    control.await_state("cancelled")
    control.call("session.close")


agent = Path(os.environ["AWP_EDGE_STATE_DIR"], "agent")
bearer = {"Authorization": "Bearer " + (agent / "token").read_text().strip()}
control_url = json.loads((agent / "instance.json").read_text())["url"]
with connect(control_url, subprotocols=["awp"], additional_headers=bearer, proxy=None, max_queue=None) as connection:
    run(Control(connection))
