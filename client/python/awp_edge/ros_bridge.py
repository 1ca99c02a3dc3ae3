"""Shows a robot that awp-edge serves to ROS 2, and takes its commands. It needs your rclpy. See docs/ros.md."""

import argparse
import contextlib
import signal
import sys
from typing import Any

import rclpy
from rclpy.action import ActionServer, CancelResponse
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from rclpy.utilities import remove_ros_args
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from . import Action, Error, Session, connect
from ._arm import STATE_TIMEOUT_S
from ._ros_commands import PATH_TOLERANCE_VIOLATED, TICK_S, BadTrajectory, Commands
from ._ros_topics import Topics, embodiments_with_joints

try:
    from control_msgs.action import FollowJointTrajectory
except ImportError:
    FollowJointTrajectory = None

__all__: list[str] = []

_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class _Goals:
    """Serves FollowJointTrajectory for one embodiment."""

    def __init__(self, node: Any, commands: Commands) -> None:
        self._node, self._commands = node, commands
        self._running: dict[Action, tuple[Any, Any]] = {}  # each with its goal, and the future of its end
        name = f"{commands.arm.id}/follow_joint_trajectory"
        ActionServer(node, FollowJointTrajectory, name, self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT)
        node.create_timer(TICK_S, self._tick)

    async def _execute(self, goal: Any) -> Any:
        try:
            action = self._commands.follow(goal.request.trajectory, self._node.get_clock().now().nanoseconds)
        except BadTrajectory as error:
            goal.abort()
            return FollowJointTrajectory.Result(error_code=error.code, error_string=str(error))
        ended = Future(executor=self._node.executor)
        self._running[action] = goal, ended
        await ended
        if not action._error:
            goal.succeed()
        elif goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
            return FollowJointTrajectory.Result(error_code=PATH_TOLERANCE_VIOLATED, error_string=str(action._error))
        return FollowJointTrajectory.Result()

    def _tick(self) -> None:
        for action, (goal, ended) in list(self._running.items()):
            if action.done:
                del self._running[action]
                ended.set_result(None)
            elif goal.is_cancel_requested:
                self._commands.cancel(action)
            else:
                goal.publish_feedback(self._feedback())

    def _feedback(self) -> Any:
        state, feedback = self._commands.arm.read(STATE_TIMEOUT_S), FollowJointTrajectory.Feedback()
        feedback.header.stamp, feedback.joint_names = self._node.get_clock().now().to_msg(), list(state.names)
        feedback.desired.positions = state.requested_rad.tolist()
        feedback.actual.positions, feedback.actual.velocities = state.q_rad.tolist(), state.dq_radps.tolist()
        feedback.error.positions = (state.requested_rad - state.q_rad).tolist()
        return feedback


def _take_commands(node: Any, robot: Session, name: str) -> None:
    commands = Commands(robot, name, node.get_logger().warning)
    node.create_timer(TICK_S, commands.tick)
    node.create_subscription(Float64MultiArray, f"{name}/commands", lambda got: commands.stream(got.data), _NEWEST)
    node.create_subscription(
        JointTrajectory,
        f"{name}/joint_trajectory",
        lambda got: commands.follow_topic(got, node.get_clock().now().nanoseconds),
        1,
    )
    if FollowJointTrajectory:
        _Goals(node, commands)
    else:
        node.get_logger().warning(f"{name} serves no FollowJointTrajectory, because control_msgs is not installed")


def _bridge(node: Any, commanded: list[str] | None, state_rate_hz: float) -> None:
    # Publishing has a session of its own: it sees every embodiment, and its reads keep no action alive.
    with connect(name="ros_bridge", observer=True) as observer, contextlib.ExitStack() as sessions:
        if observer.manifest["time_models"][0] == "lockstep":
            raise Error("the bridge needs a world that runs in real time, and this one is in lockstep")
        Topics(node, observer, state_rate_hz)
        if commanded is None:
            commanded = [
                name
                for name, channel in embodiments_with_joints(observer.manifest).items()
                if any(control["name"] == "position" for control in channel["schema"]["controls"])
            ]
        if commanded:
            robot = sessions.enter_context(connect(name="ros_bridge", embodiments=commanded))
            for name in commanded:
                _take_commands(node, robot, name)
        node.get_logger().info(f"bridging; commands are taken for {commanded}")
        while not observer._core.ended:
            rclpy.spin_once(node, timeout_sec=TICK_S)
        raise observer._core.ended


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m awp_edge.ros_bridge", description=__doc__)
    parser.add_argument("--command", nargs="*", metavar="ID", help="the embodiments that ROS moves; by default all")
    parser.add_argument("--state-rate-hz", type=float, default=100, help="of joint_states; by default 100")
    arguments = parser.parse_args(remove_ros_args()[1:])
    if not 0 < arguments.state_rate_hz < float("inf"):
        parser.error("--state-rate-hz must be positive")
    # A signal closes the sessions, which stops the arms, while ROS is still up for the threads that publish.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _bridge(rclpy.create_node("awp_edge"), arguments.command, arguments.state_rate_hz)
    except KeyboardInterrupt:
        pass
    except (Error, TimeoutError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
