"""Sensors, from a link or the simulator to a policy's array."""

import asyncio
import json
import os
import time

import numpy as np
import pytest
from conftest import PATIENCE_S, eventually

import awp_edge
from awp_edge import aio, link


@pytest.fixture
def name(link_name):
    return link_name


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


def test_standard_modalities_and_a_point_cloud_of_fewer_rows(start, name):
    lens = {"fx_px": 500, "fy_px": 501, "cx_px": 3, "cy_px": 2}
    optics = 'frame = "base"\n' + "".join(f"intrinsics.{key} = {value}\n" for key, value in lens.items())
    tables = table("depth", "uint16", [4, 6], 'kind = "depth"\n' + optics)
    tables += table("microphone", "int16", [160, 2], 'kind = "audio"')
    tables += table("lidar", "float32", [100, 3], 'kind = "point_cloud"\nframe = "base"', link=name)
    instance = start(tables=tables, replace={"[[camera]]\n": "[[camera]]\n" + optics})
    with instance.connect() as robot, link.Sensor(name, timeout=PATIENCE_S) as device:
        depth, microphone, lidar = map(robot.sensor, ("depth", "microphone", "lidar"))
        for channel, modality, schema in [
            (depth, "image/raw", {"format": "mono16", "stride": 12, "width": 6, "height": 4}),
            (microphone, "audio/pcm", {"rate_hz": 16000, "channels": 2, "sample_format": "s16le"}),
            (lidar, "pointcloud/xyz32", {"frame": "lidar"}),
        ]:
            assert channel.declared["modality"] == modality and schema.items() <= channel.declared["schema"].items()
        assert (depth.read(10).array.shape, microphone.read(10).array.shape) == ((4, 6), (160, 2))
        for channel in (depth, robot.camera()):
            assert (channel.intrinsics, channel.frame_name) == (lens, channel.name)
            assert robot.frame_tree[channel.frame_name]["parent"] == "base"
        assert (microphone.intrinsics, microphone.frame_name) == (None, None)
        eventually(lambda: device.write(np.ones((7, 3), np.float32)))
        assert lidar.read(10).array.shape == (7, 3)
        for rows in (0, 101):
            with pytest.raises(ValueError, match=f"got float32.{rows} 3"):
                device.write(np.ones((rows, 3), np.float32))


def test_the_simulator_gives_every_dtype(start):
    dtypes = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
    values = dict.fromkeys(dtypes, (0, 1, 100)) | dict.fromkeys(["float16", "float32", "float64"], (0, -1.5, 1024))
    tables = [table(dtype, dtype, [2, 4], f"options.value = {list(value)}") for dtype, value in values.items()]
    with start(tables="".join(tables)).connect() as robot:
        for dtype, value in values.items():
            array = robot.sensor(dtype).read(10).array
            assert array.dtype == dtype and np.array_equal(array, np.resize(value, (2, 4)).astype(dtype))


def test_a_simulated_link_follows_each_tick_of_lockstep(start, name):
    instance = start("--simulate", "--mode", "lockstep", tables=table("imu", "float64", [7], link=name))
    with instance.connect() as robot:
        arm, imu = robot.arm(), robot.sensor("imu")
        before = arm.read(10).q_rad
        assert np.array_equal(robot.newest("joints", "imu", timeout=10)["imu"].array, before)
        robot.submit("move_joints", {"q_rad": before + 0.2})
        for _ in range(3):
            tick = robot.tick(5)
            sample = imu.read(10)
            seen = robot.newest("joints", "imu", "camera", timeout=10)
            assert seen["imu"] is sample and seen.skew_s == 0 and sample.tick == tick
            assert np.array_equal(sample.array, seen["joints"].q_rad)
        assert sample.array[0] > before[0]


@pytest.mark.parametrize("binding", ["shm", "ws"])
def test_newest_waits_only_for_a_first_frame_and_shows_the_skew(start, name, binding):
    instance = start(tables=table("imu", "float64", [1], link=name))
    with instance.connect(binding=binding) as robot, link.Sensor(name, timeout=PATIENCE_S) as device:
        with pytest.raises(TimeoutError, match="imu"):
            robot.newest("joints", "imu", timeout=0.5)
        eventually(lambda: device.write([1.0]))
        assert robot.newest("joints", "imu", timeout=10)["imu"].array == 1
        assert device.write([2.0])
        sample = robot.sensor("imu").read(10)
        seen = eventually(lambda: (seen := robot.newest("joints", "imu", timeout=0)).skew_s > 0.1 and seen)
        assert seen["imu"] is sample
        assert seen.skew_s == (seen["joints"].ts_mono_ns - sample.ts_mono_ns) / 1e9


def test_asyncio_has_sensors_and_newest(start):
    instance = start(tables=table("wrench", "float32", [3], 'frame = "base"\noptions.value = [1, 2, 3]'))

    async def policy():
        async with await aio.connect(state_dir=instance.dir, patience_s=PATIENCE_S) as robot:
            wrench = await robot.sensor("wrench")
            assert (await wrench.read(10)).array.tolist() == [1, 2, 3] and wrench.frame_name == "wrench"
            seen = await robot.newest("camera", "wrench", timeout=10)
            assert seen.skew_s == abs(seen["camera"].ts_mono_ns - seen["wrench"].ts_mono_ns) / 1e9

    asyncio.run(policy())
