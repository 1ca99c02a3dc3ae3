"""The reading end of a system, in Python. bench/peers_end.go describes its arguments, orders and replies.

A frame has arrived once it is a NumPy array. Each system's function gives its number and that time.
"""

import ctypes
import gc
import json
import os
import queue
import signal
import sys
import time
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import monotonic_ns

import numpy as np

PATIENCE_S = 30
Arrivals = Iterator[tuple[int, int]]


def await_file(path: str) -> None:
    while not Path(path).exists():
        time.sleep(0.005)


def read_shm(directory: str, size: int, waiting: str) -> Arrivals:
    import awp_edge

    await_file(f"{directory}/0")
    url = Path(directory, "0").read_text()
    world = awp_edge.connect(url, token="none", state_dir=directory, observer=True, binding="shm", subscribe=["frames"])
    channel = world.channel("frames")
    channel.spin_s, channel.timed = PATIENCE_S * (waiting == "spin"), waiting == "timed"
    read = channel.read
    yield 0, 0
    while True:
        data = read().data
        arrived = monotonic_ns()
        yield int.from_bytes(data[:8], sys.byteorder), arrived
        del data


def read_iceoryx2(directory: str, size: int, waiting: str) -> Arrivals:
    import iceoryx2 as iox2

    await_file(f"{directory}/open")
    iox2.set_log_level(iox2.LogLevel.Error)
    config = iox2.config.default()
    config.global_cfg.root_path = iox2.Path.new(directory)
    builder = iox2.NodeBuilder.new().config(config).signal_handling_mode(iox2.SignalHandlingMode.Disabled)
    node, name = builder.create(iox2.ServiceType.Ipc), iox2.ServiceName.new(f"{directory}/out")
    frames = node.service_builder(name).publish_subscribe(iox2.Slice[ctypes.c_uint8]).open()
    receive = frames.subscriber_builder().create().receive
    spins = waiting == "spin"
    wait = None if spins else node.service_builder(name).event().open().listener_builder().create().blocking_wait
    # The bare address is quicker than payload().as_memory_view(), though the array then keeps nothing alive.
    at_address, as_array, uint8 = (ctypes.c_uint8 * size).from_address, np.frombuffer, np.dtype(np.uint8)
    yield 0, 0
    while True:
        while (sample := receive()) is None:
            if wait:
                wait()
        data = as_array(at_address(sample.payload_ptr), uint8)  # type: ignore[call-overload, unused-ignore]
        arrived = monotonic_ns()
        yield int.from_bytes(data[:8], sys.byteorder), arrived
        del data, sample


def read_zenoh(directory: str, size: int, waiting: str) -> Arrivals:
    import zenoh

    def on_sample(sample: zenoh.Sample) -> None:
        data = as_array(sample.payload.to_bytes(), uint8)  # a copy: the package lends no view of a payload
        arrived = monotonic_ns()
        arrivals.put((int.from_bytes(data[:8], sys.byteorder), arrived))

    await_file(f"{directory}/socket")
    arrivals: queue.SimpleQueue[tuple[int, int]] = queue.SimpleQueue()
    as_array, uint8 = np.frombuffer, np.dtype(np.uint8)
    config = {
        "mode": "peer",
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
        "connect": {"endpoints": [f"unixsock-stream/{directory}/socket"]},
        "listen": {"endpoints": []},
        "transport": {
            "unicast": {"lowlatency": True, "qos": {"enabled": False}},
            "shared_memory": {"enabled": True, "mode": "init"},
        },
    }
    session = zenoh.open(zenoh.Config.from_json5(json.dumps(config)))
    session.declare_subscriber("out", zenoh.handlers.Callback(on_sample, indirect=False))
    yield 0, 0
    yield from iter(arrivals.get, None)


def reply(cpu_ns: int, samples: Sequence[int]) -> None:
    sys.stdout.buffer.write(array("q", [cpu_ns, len(samples), *samples]))
    sys.stdout.buffer.flush()
    signal.alarm(0)


def main() -> None:
    system, directory, _, _, size, waiting, _ = sys.argv[1:]
    signal.alarm(PATIENCE_S)  # an end that has lost its partner must not wait or spin for ever
    read = {"shm": read_shm, "iceoryx2": read_iceoryx2, "zenoh": read_zenoh}[system]
    arrivals = read(directory, int(size), waiting)
    next(arrivals)  # opens it
    gc.disable()
    reply(0, [])
    for order in sys.stdin:
        due, period, frames = map(int, order.split())
        signal.alarm(PATIENCE_S + period * frames // 10**9)
        samples: list[int] = []
        cpu_ns = time.process_time_ns()
        while len(samples) < frames:
            number, arrived = next(arrivals)
            while due <= number:
                samples.append(arrived - due)
                due += period
        reply(time.process_time_ns() - cpu_ns, samples)
    os._exit(0)  # Zenoh's threads would keep it


if __name__ == "__main__":
    main()
