"""Ideal drives, a camera and a sensor, in one loop."""

import sys
import time

import numpy as np

from awp_edge.link import Camera, Controller, Sensor

assert sys.version_info[:2] == (3, 10)
try:
    from awp_edge import connect  # noqa: F401
except ImportError as error:
    print(error, flush=True)

NAMES = "shoulder_yaw shoulder_pitch upper_arm_roll elbow forearm_roll wrist_pitch wrist_roll finger".split()  # noqa: SIM905
position, velocity, heard = np.full(8, 0.02), np.zeros(8), False
with Controller(sys.argv[1], NAMES, timeout=60) as arm, Camera(sys.argv[2]) as camera, Sensor(sys.argv[3]) as sensor:
    while True:
        if command := arm.exchange(position, velocity):
            position, velocity = command.position, command.velocity
        if (pixels := camera.borrow(0)) is not None:
            pixels[:] = 7
            camera.commit()
        if sensor.write(np.zeros(3, np.float32)) and not heard:
            heard = True
            print("the sensor is heard", flush=True)
        time.sleep(0.001)
