"""The bridge and the link, on the real rclpy. Run it with scripts/test-ros."""

import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import rclpy
from action_msgs.msg import GoalStatus
from conftest import PATIENCE_S, ROOT, eventually, release
from control_msgs.action import FollowJointTrajectory
from mock_robot import ARM, CONTROLLERS
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image, JointState, PointCloud2
from std_msgs.msg import Int16MultiArray
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import awp_edge

WATCHDOG_S = 1  # of commands and of links; longer than the defaults, which a loaded machine trips
SLACK_S = 0.5  # for the last message's way, and for braking
SENSORS = """
[[sensor]]
id = "touch"
driver = "sim"
dtype = "int16"
shape = [2, 3]
rate_hz = 20
options.value = [1, -2]
[[sensor]]
id = "depth"
driver = "sim"
kind = "depth"
dtype = "float32"
shape = [4, 6]
rate_hz = 20
frame = "tool"
position_m = [0, 0, 0.05]
intrinsics = { fx_px = 5, fy_px = 6, cx_px = 3, cy_px = 2 }
options.value = [1.5]
[[sensor]]
id = "lidar"
driver = "sim"
kind = "point_cloud"
dtype = "float32"
shape = [5, 3]
rate_hz = 20
frame = "base"
options.value = [1, 2, 3]
"""


@pytest.fixture
def node():
    rclpy.init()
    node, executor, over = rclpy.create_node("test"), SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin():
        while not over.is_set():
            executor.spin_once(0.05)

    thread = threading.Thread(target=spin)
    thread.start()
    yield node
    over.set()
    thread.join()
    node.destroy_node()
    rclpy.shutdown()


def listen(node, kind, topic, qos=5):
    heard = []
    node.create_subscription(kind, topic, heard.append, qos)
    return heard


def first(node, kind, topic, qos=5):
    heard = listen(node, kind, topic, qos)
    return eventually(lambda: heard)[0]


@pytest.fixture
def bridged(start, spawn):
    instance = start(tables=SENSORS, command_watchdog_ms=WATCHDOG_S * 1000, heartbeat_ms=1000, session_watchdog_ms=2000)
    bridge = spawn(sys.executable, "-m", "awp_edge.ros_bridge", env=instance.env)
    with instance.connect(observer=True) as observer:
        arm = observer.arm()
        yield SimpleNamespace(instance=instance, bridge=bridge, read=lambda: arm.read(PATIENCE_S))


def trajectory(q, seconds):
    point = JointTrajectoryPoint(positions=q[::-1].tolist(), time_from_start=Duration(seconds=seconds).to_msg())
    return JointTrajectory(joint_names=ARM[::-1], points=[point])


def publisher(node, kind, topic):
    made = node.create_publisher(kind, topic, 1)
    eventually(made.get_subscription_count)
    return made


def result(future):
    eventually(future.done)
    return future.result()


def test_the_bridge_publishes_states_images_sensors_and_transforms(node, bridged):
    states = listen(node, JointState, "joint_states")
    state = eventually(lambda: next((each for each in states if each.name == ARM), None))
    assert np.allclose(state.position, bridged.read().q_rad) and abs(state.header.stamp.sec - time.time()) < PATIENCE_S
    assert first(node, JointState, "gripper_01/joint_states").name == ["finger"]

    image = first(node, Image, "camera/image_raw")
    assert (image.height, image.width, image.encoding, len(image.data)) == (120, 160, "rgb8", 120 * 160 * 3)
    depth, info = first(node, Image, "depth/image_raw"), first(node, CameraInfo, "depth/camera_info")
    assert depth.encoding == "32FC1" and np.frombuffer(depth.data, "f4").tolist() == [1.5] * 24
    assert info.k.tolist() == [5, 0, 3, 0, 6, 2, 0, 0, 1] and info.header.frame_id == depth.header.frame_id == "depth"
    cloud = first(node, PointCloud2, "lidar/points")
    assert cloud.width == 5 and np.frombuffer(cloud.data, "f4").tolist() == [1, 2, 3] * 5
    touch = first(node, Int16MultiArray, "touch/data")
    assert list(touch.data) == [1, -2] * 3 and [(dim.size, dim.stride) for dim in touch.layout.dim] == [(2, 6), (3, 3)]

    fixed = first(node, TFMessage, "tf_static", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL))
    edges = {each.child_frame_id: each for each in [*fixed.transforms, *first(node, TFMessage, "tf").transforms]}
    frame = "depth"
    assert edges[frame].transform.translation.z == 0.05
    while frame != "base":
        frame = edges[frame].header.frame_id

    bridged.bridge.terminate()
    assert bridged.bridge.wait(PATIENCE_S) == 0


def test_a_node_moves_the_arm_by_goal_and_by_topic(node, bridged):
    client, feedback = ActionClient(node, FollowJointTrajectory, "arm_01/follow_joint_trajectory"), []
    assert client.wait_for_server(PATIENCE_S)

    def send(trajectory):
        return result(client.send_goal_async(FollowJointTrajectory.Goal(trajectory=trajectory), feedback.append))

    home = bridged.read().q_rad
    goal = home + np.linspace(0.02, 0.14, 7)
    ended = result(send(trajectory(goal, 1)).get_result_async())
    assert (ended.status, ended.result.error_code) == (GoalStatus.STATUS_SUCCEEDED, 0)
    assert np.allclose(bridged.read().q_rad, goal, atol=0.01) and feedback[0].feedback.joint_names == ARM

    ended = result(send(JointTrajectory(joint_names=["wheel"])).get_result_async())
    assert (ended.status, ended.result.error_code) == (GoalStatus.STATUS_ABORTED, ended.result.INVALID_JOINTS)

    replaced = send(trajectory(home, 50))
    cancelled = send(trajectory(home, 50))
    assert "preempted" in result(replaced.get_result_async()).result.error_string
    cancelled.cancel_goal_async()
    assert result(cancelled.get_result_async()).status == GoalStatus.STATUS_CANCELED and not bridged.read().moving

    publisher(node, JointTrajectory, "arm_01/joint_trajectory").publish(trajectory(home, 1))
    eventually(lambda: np.allclose(bridged.read().q_rad, home, atol=0.001))

    bridged.instance.process.terminate()
    assert bridged.bridge.wait(PATIENCE_S) == 1


def stop_time_s(read, kill):
    """From a kill in mid-motion until the arm is at rest, by the servo's stamps."""
    eventually(lambda: read().dq_radps[0] > 0.01)
    before = read()
    kill()
    after = eventually(lambda: not (state := read()).active and not state.moving and state)
    print(f"at rest {(seconds := (after.ts_mono_ns - before.ts_mono_ns) / 1e9):.3f} s after the kill")
    return seconds


@pytest.mark.parametrize("victim", ["node", "bridge"])
def test_killing_either_side_of_a_stream_stops_the_arm(bridged, spawn, victim):
    swing = spawn(sys.executable, ROOT / "examples/ros/swing.py")
    assert stop_time_s(bridged.read, (swing if victim == "node" else bridged.bridge).kill) < WATCHDOG_S + SLACK_S


def test_killing_the_bridge_stops_a_trajectory(node, bridged):
    goal = bridged.read().q_rad + np.eye(7)[0] * 2
    publisher(node, JointTrajectory, "arm_01/joint_trajectory").publish(trajectory(goal, 40))
    eventually(lambda: bridged.read().active)
    time.sleep(3)
    assert bridged.read().active, "the bridge keeps a trajectory alive beyond the session watchdog"
    assert stop_time_s(bridged.read, bridged.bridge.kill) < 2 + SLACK_S


@pytest.fixture
def linked(start, spawn, link_name, node):
    options = f'[arm.options]\nname = "{link_name}"\nclock = "controller"\nrate_hz = 100\ntimeout_ms = 1000\n'
    instance = start(replace={'"sim"\nurdf': '"link"\nurdf', "[arm.gripper]": options + "[arm.gripper]"})
    mock = spawn(sys.executable, Path(__file__).with_name("mock_robot.py"))
    controllers = [word for topic, names in CONTROLLERS.items() for word in ("--controller", topic, *names)]
    # The wheels' libraries are those of the environment that a process starts in.
    bare = {key: value for key, value in os.environ.items() if not key.startswith(("LD_LIBRARY_PATH", "_ROS_WHEELS"))}
    command = os.environ["LINK_PYTHON"], "-m", "awp_edge.ros_link", "--link", link_name, "--timeout", str(WATCHDOG_S)
    link, states = spawn(*command, *controllers, env=bare), listen(node, JointState, "joint_states")
    eventually(lambda: states and all(map(node.count_publishers, CONTROLLERS)))
    release(instance)
    with instance.connect(embodiments=["arm_01", "gripper_01"]) as robot:
        yield SimpleNamespace(instance=instance, mock=mock, link=link, states=states, robot=robot, arm=robot.arm())


def position(state, name):
    return state.position[state.name.index(name)]


def test_a_policy_moves_a_ros_robot(linked):
    goal = linked.arm.read(PATIENCE_S).q_rad + np.linspace(0.02, 0.14, 7)
    linked.arm.move_joints(goal)
    linked.robot.do("gripper_set", {"opening": 0})
    names = [*ARM, "finger"]
    eventually(lambda: np.allclose([position(linked.states[-1], name) for name in names], [*goal, 0], atol=1e-4))
    linked.link.terminate()
    assert linked.link.wait(PATIENCE_S) == 0


@pytest.mark.parametrize("victim", ["robot", "link", "awp-edge"])
def test_killing_any_part_of_a_link_stops_the_robot(linked, victim):
    start = linked.arm.read(PATIENCE_S)
    move = linked.robot.submit("move_joints", {"q_rad": start.q_rad + np.eye(7)[0] * 2, "speed_scale": 0.05})
    eventually(lambda: linked.arm.read(PATIENCE_S).q_rad[0] > 0.02)
    killed_s = time.monotonic()
    {"robot": linked.mock, "link": linked.link, "awp-edge": linked.instance.process}[victim].send_signal(signal.SIGKILL)
    if victim != "awp-edge":
        with pytest.raises(awp_edge.ActionFailed, match="e_stop"):
            move.wait(PATIENCE_S)
        print(f"e-stopped {(seconds := time.monotonic() - killed_s):.3f} s after the kill")
        assert seconds < WATCHDOG_S + SLACK_S
    if victim != "robot":
        time.sleep(max(0, killed_s + WATCHDOG_S + SLACK_S - time.monotonic()))
        seen = len(linked.states)
        eventually(lambda: len(linked.states) > seen + 50)
        assert len({position(state, ARM[0]) for state in linked.states[seen:]}) == 1
