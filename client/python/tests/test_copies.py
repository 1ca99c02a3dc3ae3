"""Frames and errors in a training program: copied, pickled, and made into tensors."""

import copy
import multiprocessing
import pickle
import sys
import types
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from conftest import PATIENCE_S

import awp_edge

SENSOR = '[[sensor]]\nid = "touch"\ndriver = "sim"\ndtype = "int16"\nshape = [2, 3]\nrate_hz = 100\n'
COPIERS = (copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value)))


def public(value):
    names = (name for name in dir(value) if name[0] != "_" and name not in ("age_s", "lent"))
    return {name: getattr(value, name) for name in names if not callable(getattr(value, name))}


@pytest.mark.parametrize("binding", ["shm", "ws"])
def test_a_copy_of_any_frame_has_all_of_it_and_borrows_nothing(start, binding):
    with start(tables=SENSOR).connect(binding=binding, subscribe=["joints_full"]) as robot:
        sources = robot.arm(), robot.camera(), robot.camera("camera_jpeg"), robot.sensor("touch")
        frames = [source.read(PATIENCE_S) for source in (*sources, robot.channel("proprio"))]
        copies = [(frame, twice(once(frame))) for frame in frames for once in COPIERS for twice in COPIERS]
    for frame, copied in copies:
        assert type(copied) is type(frame) and not copied.lent and not copied.data.flags.writeable
        assert not np.shares_memory(copied.data, frame.data)
        np.testing.assert_equal(public(copied), public(frame))
        assert frame.age_s <= copied.age_s <= frame.age_s


def test_a_pickle_describes_a_channel_once_and_a_copy_is_a_basis(instance):
    with instance.connect() as robot:
        arm = robot.arm()
        states = [arm.read() for _ in range(100)]
        assert len(pickle.dumps(states)) < 100 * (states[0].data.size + 80)
        state = pickle.loads(pickle.dumps(arm.read()))
        arm.follow([state.q_rad], 1, basis=state).wait()


def refused(state_dir):
    with awp_edge.connect(state_dir=state_dir, patience_s=PATIENCE_S) as robot:
        robot.do("move_joints", {"q_rad": [0]}, basis=False)


def observe(state_dir):
    with awp_edge.connect(state_dir=state_dir, observer=True) as robot:
        return robot.camera().read(PATIENCE_S)


def test_a_refusal_in_a_worker_leaves_its_pool_whole(instance):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.raises(awp_edge.Refused, match="move_joints was refused") as refusal:
            pool.submit(refused, instance.dir).result()
        assert refusal.value.code and not refusal.value.retryable
        assert pool.submit(observe, instance.dir).result().pixels.shape == (120, 160, 3)


def test_every_error_survives_a_copy(instance):
    with instance.connect() as robot:
        with pytest.raises(awp_edge.Refused) as refusal:
            robot.do("move_joints", {"q_rad": [0]})
        move = robot.submit("move_joints", {"q_rad": robot.arm().read().q_rad + 0.1, "speed_scale": 0.001})
        robot.estop()
        with pytest.raises(awp_edge.ActionFailed) as failure:
            move.wait()
    errors = [refusal.value, failure.value]
    errors += [kind("why") for kind in (awp_edge.Error, awp_edge.Closed, awp_edge.Stopped, awp_edge.Overflow)]
    for error in errors:
        for copied in (make(error) for make in COPIERS):
            assert (type(copied), str(copied), vars(copied)) == (type(error), str(error), vars(error))


def test_a_tensor_has_memory_of_its_own(start, monkeypatch):
    """PyTorch is too large to install here. Its from_numpy shares the array's memory."""
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(from_numpy=lambda array: array))
    with start(tables=SENSOR).connect() as robot:
        image, sample = robot.camera().read(PATIENCE_S), robot.sensor("touch").read(PATIENCE_S)
        for tensor, array in ((image.tensor(), image.pixels), (sample.tensor(), sample.array)):
            tensor += 1
            assert tensor.dtype == array.dtype and np.array_equal(tensor, array + 1)
