"""Shows that a Python camera and a policy share their memory, also after a restart of awp-edge."""

import os
import sys
import time

import numpy as np
import pytest

import awp_edge
from awp_edge.link import Camera


def place(array):
    """The inode and offset of the file behind an array."""
    address = array.ctypes.data
    with open("/proc/self/maps") as maps:
        for span, _, offset, _, inode, *_ in map(str.split, maps):
            start, end = (int(edge, 16) for edge in span.split("-"))
            if start <= address < end:
                return int(inode), int(offset, 16) + address - start
    raise AssertionError("not mapped")


def show(camera, channel, shade):
    pixels = camera.borrow(60)
    pixels[:] = shade
    camera.commit()
    seen = channel.read(60).pixels
    assert seen.shape == pixels.shape == (48, 64, 3) and np.all(seen == shade)
    assert place(seen) == place(pixels) and place(seen)[0] == os.stat(f"/dev/shm{sys.argv[1]}.pool").st_ino
    return pixels, seen


with Camera(sys.argv[1], timeout=60) as camera:
    with pytest.raises(awp_edge.Error, match="another controller or camera"):
        Camera(sys.argv[1])
    with pytest.raises(awp_edge.Error, match="no buffer"):
        camera.commit()
    with awp_edge.connect(binding="shm", observer=True) as robot:
        channel = robot.camera()
        written, held = show(camera, channel, 1)
        with pytest.raises(ValueError, match="read-only"):
            written[:] = 0
        for shade in range(2, 40):
            show(camera, channel, shade)
        assert np.all(held == 1)
        late = camera.borrow(60)
        with pytest.raises(awp_edge.Error, match="fills its buffer"):
            camera.commit(5)

    print("restart awp-edge", flush=True)
    sys.stdin.readline()
    with awp_edge.connect(binding="shm", observer=True) as robot:
        late_view = late[:]
        _, seen = show(camera, robot.camera(), 50)
        late_view[:] = 99  # the old pool is still mapped, and is not what policies read
        assert np.all(seen == 50) and np.all(held == 1)

    print("stop awp-edge", flush=True)
    while camera.borrow(0) is not None or "not running" not in camera.why:
        time.sleep(0.01)
