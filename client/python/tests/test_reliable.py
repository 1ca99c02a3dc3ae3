import asyncio

import pytest
from conftest import PATIENCE_S, eventually

import awp_edge
from awp_edge import aio

BURST = 200


@pytest.mark.parametrize("binding", ["shm", "ws", "inline"])
def test_a_reliable_stream_applies_a_whole_burst(instance, binding):
    with instance.connect(binding=binding) as robot:
        arm = robot.arm()
        for control in ("position", "velocity", "position"):
            start = arm.read(PATIENCE_S).q_rad * (control == "position")
            with arm.servo(control=control, reliable=True) as servo:
                for step in range(BURST):
                    servo.send(start + 1e-4 * step)
                eventually(lambda: arm.read(PATIENCE_S).setpoint_seq == servo.seq)
            assert servo.action.status["stream"]["frames_applied"] == BURST


def test_a_refused_setpoint_fails_a_reliable_stream(instance):
    with instance.connect() as robot:
        arm = robot.arm()
        rest = arm.read(PATIENCE_S).q_rad.copy()
        with pytest.raises(awp_edge.ActionFailed) as failure, arm.servo(reliable=True) as servo:
            servo.send(rest + 50)
            eventually(lambda: servo.send(rest))
        assert failure.value.reason == "envelope"


def test_asyncio_streams_reliably(instance):
    async def policy():
        async with await aio.connect(state_dir=instance.dir, patience_s=PATIENCE_S) as robot:
            arm = await robot.arm()
            rest = (await arm.read(PATIENCE_S)).q_rad.copy()
            async with await arm.servo(reliable=True) as servo:
                for _ in range(BURST):
                    servo.send(rest)
                while (await arm.read(PATIENCE_S)).setpoint_seq != servo.seq:
                    pass
            return servo.action.status["stream"]["frames_applied"]

    assert asyncio.run(asyncio.wait_for(policy(), PATIENCE_S)) == BURST
