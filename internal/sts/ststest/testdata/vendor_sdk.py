"""Drives the emulated SO-101 on a port with Feetech's own SDK, using the SDK's own addresses."""

import sys
import time

import scservo_sdk as sdk

sdk.port_handler.LATENCY_TIMER = 5000  # ms, for a busy machine
port = sdk.PortHandler(sys.argv[1])
assert port.openPort()
bus = sdk.sms_sts(port)
OK = sdk.COMM_SUCCESS


def await_position(servo, position):
    deadline = time.monotonic() + 20
    while bus.ReadPos(servo) != (position, OK, 0):
        assert time.monotonic() < deadline, bus.ReadPos(servo)
        time.sleep(0.01)


assert bus.ping(1) == (777, OK, 0)
assert bus.read1ByteTxRx(3, sdk.SMS_STS_ID) == (3, OK, 0)
assert bus.read1ByteTxRx(3, sdk.SMS_STS_MODE) == (0, OK, 0)
assert bus.scs_tohost(bus.read2ByteTxRx(4, sdk.SMS_STS_OFS_L)[0], 11) == -100
assert bus.read2ByteTxRx(4, sdk.SMS_STS_MIN_ANGLE_LIMIT_L)[0] == 905
assert bus.read2ByteTxRx(4, sdk.SMS_STS_MAX_ANGLE_LIMIT_L)[0] == 3230
assert bus.read1ByteTxRx(2, sdk.SMS_STS_PRESENT_VOLTAGE)[0] == 120
assert bus.read1ByteTxRx(2, sdk.SMS_STS_PRESENT_TEMPERATURE)[0] == 41
assert bus.scs_tohost(bus.read2ByteTxRx(5, sdk.SMS_STS_PRESENT_LOAD_L)[0], 10) == -500
assert bus.ReadPos(6)[2] == sdk.ERRBIT_OVERHEAT | sdk.ERRBIT_OVERLOAD

assert bus.WritePosEx(1, 2100, 0, 254) == (OK, 0)
await_position(1, 2100)
for servo in (2, 3):
    assert bus.SyncWritePosEx(servo, 1900 + servo, 0, 254)
assert bus.groupSyncWrite.txPacket() == OK
await_position(2, 1902)
await_position(3, 1903)

group = sdk.GroupSyncRead(bus, sdk.SMS_STS_PRESENT_POSITION_L, 4)
for servo in (1, 2, 3):
    assert group.addParam(servo)
assert group.txRxPacket() == OK
positions = [group.getData(servo, sdk.SMS_STS_PRESENT_POSITION_L, 2) for servo in (1, 2, 3)]
assert positions == [2100, 1902, 1903], positions
assert bus.write1ByteTxRx(1, sdk.SMS_STS_TORQUE_ENABLE, 0) == (OK, 0)
