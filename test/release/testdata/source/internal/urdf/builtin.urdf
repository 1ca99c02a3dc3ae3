<?xml version="1.0" encoding="utf-8"?>
<!-- awp-edge's built-in arm: seven joints and a parallel gripper. With every joint at
     zero it points straight up. The tool's orientation is the identity when the gripper
     points straight down. -->
<robot name="awp-edge-arm">
  <link name="base"/>
  <link name="shoulder"/>
  <link name="upper_arm_root"/>
  <link name="upper_arm"/>
  <link name="forearm_root"/>
  <link name="forearm"/>
  <link name="wrist"/>
  <link name="hand"/>
  <link name="tool"/>
  <link name="left_finger"/>
  <link name="right_finger"/>

  <joint name="shoulder_yaw" type="revolute">
    <parent link="base"/>
    <child link="shoulder"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.05" upper="3.05" velocity="2.5" effort="50"/>
  </joint>

  <joint name="shoulder_pitch" type="revolute">
    <parent link="shoulder"/>
    <child link="upper_arm_root"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" velocity="2.5" effort="50"/>
  </joint>

  <joint name="upper_arm_roll" type="revolute">
    <parent link="upper_arm_root"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.05" upper="3.05" velocity="2.5" effort="50"/>
  </joint>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm_root"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.7" upper="2.7" velocity="2.5" effort="50"/>
  </joint>

  <joint name="forearm_roll" type="revolute">
    <parent link="forearm_root"/>
    <child link="forearm"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.05" upper="3.05" velocity="3" effort="50"/>
  </joint>

  <joint name="wrist_pitch" type="revolute">
    <parent link="forearm"/>
    <child link="wrist"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.7" upper="2.7" velocity="3" effort="50"/>
  </joint>

  <joint name="wrist_roll" type="revolute">
    <parent link="wrist"/>
    <child link="hand"/>
    <origin xyz="0 0 0.09"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2" upper="6.2" velocity="3" effort="50"/>
  </joint>

  <joint name="tool_mount" type="fixed">
    <parent link="hand"/>
    <child link="tool"/>
    <origin xyz="0 0 0.11" rpy="0 3.141592653589793 0"/>
  </joint>

  <joint name="finger" type="prismatic">
    <parent link="hand"/>
    <child link="left_finger"/>
    <origin xyz="0 0.01 0.04"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="0.04" velocity="0.1" effort="20"/>
  </joint>

  <joint name="finger_mirror" type="prismatic">
    <parent link="hand"/>
    <child link="right_finger"/>
    <origin xyz="0 -0.01 0.04"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.04" velocity="0.1" effort="20"/>
    <mimic joint="finger"/>
  </joint>
</robot>
