"""Makes a robot that is on ROS 2 a linked arm, through its topics. It needs your rclpy. See docs/ros.md."""

import argparse
import contextlib
import math
import signal
import sys
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._native import Error
from .link import Controller

__all__: list[str] = []

_ANSWER_WAIT_S = 0.002


class _Reading(NamedTuple):
    position: float
    velocity: float
    effort: float
    stamp_s: float
    received_s: float


class Relay:
    """Turns joint states into a link's cycles. It reads messages by their fields, and so needs no ROS."""

    def __init__(self, link: Controller, names: Sequence[str], timeout_s: float) -> None:
        self._link, self._names, self._timeout_s = link, names, timeout_s
        self._readings: dict[str, _Reading] = {}
        self.news = f"waiting for {names[0]}"

    def take(self, state: Any) -> list[float] | None:
        """A sensor_msgs/JointState with the first joint is a cycle. Gives the positions to command, or None."""
        now_s = time.monotonic()
        stamp_s = state.header.stamp.sec + state.header.stamp.nanosec / 1e9 or now_s
        for i, (name, position) in enumerate(zip(state.name, state.position, strict=False)):
            if name not in self._names:
                continue
            # ROS leaves what it does not measure empty, and ros2_control makes it NaN.
            velocity, effort = (row[i] if i < len(row) else math.nan for row in (state.velocity, state.effort))
            if math.isnan(velocity):
                last = self._readings.get(name)
                velocity = (
                    (position - last.position) / (stamp_s - last.stamp_s) if last and stamp_s > last.stamp_s else 0
                )
            self._readings[name] = _Reading(position, velocity, effort, stamp_s, now_s)
        if self._names[0] not in state.name:
            return None
        readings = [self._readings.get(name, _Reading(0, 0, math.nan, 0, -math.inf)) for name in self._names]
        positions, velocities, efforts, _, received_s = zip(*readings, strict=True)
        silent = [name for name, at_s in zip(self._names, received_s, strict=True) if now_s - at_s > self._timeout_s]
        fault = f"ROS gives no position for {', '.join(silent)}" if silent else None
        measured = None if any(map(math.isnan, efforts)) else efforts
        command = self._link.exchange_full(positions, velocities, measured, fault=fault, wait=_ANSWER_WAIT_S)
        self.news = "following" if command else fault or self._link.why
        return None if command is None else list(map(float, command.position))


def _main() -> None:
    import rclpy
    from rclpy.qos import QoSProfile, ReliabilityPolicy
    from rclpy.signals import SignalHandlerOptions
    from rclpy.utilities import remove_ros_args
    from sensor_msgs.msg import JointState
    from std_msgs.msg import Float64MultiArray

    parser = argparse.ArgumentParser(prog="python -m awp_edge.ros_link", description=__doc__)
    parser.add_argument(
        "--controller",
        action="append",
        nargs="+",
        required=True,
        metavar=("TOPIC", "JOINT"),
        help="a position controller's topic and its joints; repeat it for a gripper",
    )
    parser.add_argument("--link", default="/awp-edge.arm_01", help="the name in [arm.options]")
    parser.add_argument("--timeout", type=float, default=0.1, help="seconds of silence that break the link")
    arguments = parser.parse_args(remove_ros_args()[1:])
    if any(len(words) < 2 for words in arguments.controller):
        parser.error("--controller takes a topic and then its joints")
    names = [name for _, *joints in arguments.controller for name in joints]
    try:
        link = Controller(arguments.link, names, timeout=arguments.timeout)
    except (Error, ValueError) as error:
        sys.exit(str(error))

    # rclpy's own handlers would end its context in the middle of a cycle.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    node, relay, told = rclpy.create_node("awp_edge_link"), Relay(link, names, arguments.timeout), ""
    outlets = [
        (node.create_publisher(Float64MultiArray, topic, 1), len(joints)) for topic, *joints in arguments.controller
    ]

    def cycle(state: Any) -> None:
        nonlocal told
        positions = relay.take(state)
        if told != relay.news:
            node.get_logger().info(told := relay.news)
        # Without a command nothing is published, and the robot's controller holds its last.
        if positions:
            for publisher, count in outlets:
                publisher.publish(Float64MultiArray(data=positions[:count]))
                del positions[:count]

    # Deep enough that a gripper's state does not displace the arm's.
    qos = QoSProfile(depth=2 * len(outlets), reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(JointState, "joint_states", cycle, qos)
    node.get_logger().info(f"listening to {node.resolve_topic_name('joint_states')}")
    with link, contextlib.suppress(KeyboardInterrupt):
        while True:
            rclpy.spin_once(node, timeout_sec=0.1)


if __name__ == "__main__":
    _main()
