"""A robot as ros2_control shows one: ideal drives behind two position controllers, which hold their last command."""

import rclpy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

ARM = ["shoulder_yaw", "shoulder_pitch", "upper_arm_roll", "elbow", "forearm_roll", "wrist_pitch", "wrist_roll"]
CONTROLLERS = {"arm_controller/commands": ARM, "gripper_controller/commands": ["finger"]}

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("mock_robot")
    positions = dict(zip([*ARM, "finger"], [0.0, -0.4, 0.0, 1.8, 0.0, 1.74, 0.0, 0.04], strict=True))
    states = node.create_publisher(JointState, "joint_states", 5)

    def publish():
        message = JointState(name=sorted(positions), position=[positions[name] for name in sorted(positions)])
        message.header.stamp = node.get_clock().now().to_msg()
        states.publish(message)

    for topic, names in CONTROLLERS.items():
        node.create_subscription(
            Float64MultiArray, topic, lambda got, names=names: positions.update(zip(names, got.data, strict=True)), 1
        )
    node.create_timer(0.01, publish)
    rclpy.spin(node)
