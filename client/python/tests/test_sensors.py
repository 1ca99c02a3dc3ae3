"""Sensors, from a link or the simulator to a policy's array."""

import json
import os
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
from conftest import PATIENCE_S, eventually

import awp_edge
from awp_edge import link


@pytest.fixture
def name():
    name = f"/awp-test-{uuid.uuid4().hex[:12]}"
    yield name
    for path in Path("/dev/shm").glob(name[1:] + "*"):
        path.unlink()


def table(id, dtype, shape, more="", link=None, stale_after_ms=60000):
    text = f'[[sensor]]\nid = "{id}"\ndtype = "{dtype}"\nshape = {shape}\nrate_hz = 100\n'
    text += f'stale_after_ms = {stale_after_ms}\ndriver = "{"link" if link else "sim"}"\n{more}\n'
    return text + (f'[sensor.options]\nname = "{link}"\n' if link else "")


def status_of(instance):
    return json.loads(instance.run(instance.binary, "status", "--json"))["sensors"][0]


@pytest.mark.parametrize("binding", ["shm", "ws", "inline"])
def test_a_linked_array_arrives_as_it_was_written(start, name, binding):
    instance = start(tables=table("touch", "int16", [2, 3, 4], link=name))
    with instance.connect(binding=binding) as robot, link.Sensor(name, timeout=PATIENCE_S) as device:
        touch = robot.sensor("touch")
        assert touch.declared["modality"] == "x-awpedge.array"
        written = np.arange(-12, 12, dtype=np.int16).reshape(4, 3, 2).T  # not contiguous
        captured_ns = time.monotonic_ns()
        time.sleep(0.2)
        eventually(lambda: device.write(written, captured_ns=captured_ns))
        sample = touch.read(10)
        assert sample.array.dtype == np.int16 and np.array_equal(sample.array, written)
        assert sample.age_s > 0.15
        assert sample.lent == (binding == "shm")
        assert np.shares_memory(sample.array, sample.data) and not sample.array.flags.writeable

        for count in range(50):
            assert device.write(np.full((2, 3, 4), count, np.int16))
        eventually(lambda: (newest := touch.poll()) and newest.array[0, 0, 0] == 49)
        assert np.array_equal(sample.array, written)
        counts = status_of(instance)
        assert counts["samples"] + counts["skipped"] == 51


def test_a_wrong_array_is_refused_with_its_reason(start, name):
    instance = start(tables=table("wrench", "float32", [6], link=name))
    with instance.connect() as robot, link.Sensor(name, timeout=PATIENCE_S) as device:
        wrench = robot.sensor("wrench")
        eventually(lambda: device.write(np.ones(6, np.float32)))
        wrench.read(10)
        for wrong, spelt in [
            (np.zeros(6), "float64[6]"),
            (np.zeros(6, np.int32), "int32[6]"),
            (np.zeros(6, ">f4"), ">f4[6]"),
            (np.zeros(5, np.float32), "float32[5]"),
            (np.zeros((1,) * 5, np.float32), "float32[1 1 1 1 ...]"),
            (np.zeros((6, 1), np.float32), "float32[6 1]"),
        ]:
            with pytest.raises(ValueError) as refusal:
                device.write(wrong)
            assert f"got {spelt}, but the sensor is float32[6]" in str(refusal.value)
        eventually(lambda: "got float32[6 1]" in status_of(instance).get("last_error", ""))
        assert wrench.poll() is None
        with pytest.raises(awp_edge.Error, match="wrench"):
            robot.sensor("camera")


def test_a_link_outlives_a_restart_with_another_shape_and_its_own_removal(start, name):
    with link.Sensor(name, timeout=PATIENCE_S) as device:
        assert not device.write(np.zeros(3)) and "not running" in device.why
        for length in (3, 5000):
            instance = start(tables=table("imu", "float64", [length], link=name))
            with instance.connect() as robot:
                imu, written = robot.sensor("imu"), np.arange(float(length))
                eventually(lambda: device.write(written))  # noqa: B023
                assert np.array_equal(imu.read(10).array, written)
            if length == 3:
                instance.process.terminate()
                instance.process.wait()
                assert not device.write(written)
    os.unlink("/dev/shm" + name)
    eventually(lambda: os.path.exists("/dev/shm" + name))
    with instance.connect() as robot, link.Sensor(name) as device:
        imu = robot.sensor("imu")
        eventually(lambda: device.write(-written) and (sample := imu.poll()) and sample.array[1] == -1)
