"""A ROS 2 node that swings the first joint, through `python -m awp_edge.ros_bridge`."""

import contextlib
import math
import time

import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
node = rclpy.create_node("swing")
commands = node.create_publisher(Float64MultiArray, "arm_01/commands", 1)
home: list[float] = []
began = 0.0


def answer(state: JointState) -> None:
    global home, began
    if not home:
        home, began = list(state.position), time.monotonic()
    commands.publish(Float64MultiArray(data=[home[0] + 0.4 * math.sin(time.monotonic() - began), *home[1:]]))


node.create_subscription(JointState, "arm_01/joint_states", answer, 1)
with contextlib.suppress(KeyboardInterrupt):
    while True:
        rclpy.spin_once(node, timeout_sec=0.1)
