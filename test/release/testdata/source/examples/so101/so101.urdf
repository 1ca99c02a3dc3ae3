<?xml version="1.0"?>
<!-- The SO-101 follower's kinematics. With every joint at zero, which is LeRobot's mid-range, the upper
     arm stands upright, the forearm points forward, and each link's frame is parallel to the base's:
     x forward, z up. The tool's z points out of the gripper. -->
<robot name="so101">
  <link name="base"/>
  <link name="shoulder"/>
  <link name="upper_arm"/>
  <link name="forearm"/>
  <link name="wrist"/>
  <link name="hand"/>
  <link name="jaw"/>
  <link name="tool"/>

  <joint name="shoulder_pan" type="revolute">
    <parent link="base"/><child link="shoulder"/>
    <origin xyz="0.03884 0 0.0624"/><axis xyz="0 0 -1"/>
    <limit lower="-1.92" upper="1.92" velocity="4.5" effort="1.5"/>
  </joint>
  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/>
    <origin xyz="0.0304 0 0.0542"/><axis xyz="0 1 0"/>
    <limit lower="-1.745" upper="1.745" velocity="4.5" effort="1.5"/>
  </joint>
  <joint name="elbow_flex" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/>
    <origin xyz="0.028 0 0.11257"/><axis xyz="0 1 0"/>
    <limit lower="-1.69" upper="1.69" velocity="4.5" effort="1.5"/>
  </joint>
  <joint name="wrist_flex" type="revolute">
    <parent link="forearm"/><child link="wrist"/>
    <origin xyz="0.1349 0 0.0052"/><axis xyz="0 1 0"/>
    <limit lower="-1.658" upper="1.658" velocity="4.5" effort="1.5"/>
  </joint>
  <joint name="wrist_roll" type="revolute">
    <parent link="wrist"/><child link="hand"/>
    <origin xyz="0.0611 -0.00018 0"/><axis xyz="-1 0 0"/>
    <limit lower="-2.744" upper="2.841" velocity="4.5" effort="1.5"/>
  </joint>
  <!-- The driver spreads the gripper's calibrated travel over this range, closed to open. -->
  <joint name="gripper" type="revolute">
    <parent link="hand"/><child link="jaw"/>
    <origin xyz="0.0234 0.0178 0.0211"/><axis xyz="0 -0.99882 -0.04866"/>
    <limit lower="-0.1745" upper="1.7453" velocity="4.5" effort="1.5"/>
  </joint>
  <joint name="tool_mount" type="fixed">
    <parent link="hand"/><child link="tool"/>
    <origin xyz="0.09813 0.00017 -0.0079" rpy="1.5708 1.52212 1.5708"/>
  </joint>
</robot>
