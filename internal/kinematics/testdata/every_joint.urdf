<?xml version="1.0"?>
<!-- Every kind of joint, on skewed axes, with a mimic joint inside the chain and a branch. -->
<robot name="every_joint">
  <link name="floor"/> <link name="carriage"/> <link name="turret"/> <link name="bracket"/>
  <link name="boom"/> <link name="jib"/> <link name="tool"/> <link name="mast"/>
  <joint name="a_rail" type="prismatic">
    <parent link="floor"/> <child link="carriage"/>
    <origin xyz="0.1 0 0.05" rpy="0 0.1 0.2"/> <axis xyz="0.6 0.8 0"/>
    <limit lower="-0.3" upper="0.5" velocity="1" effort="1"/>
  </joint>
  <joint name="b_spin" type="continuous">
    <parent link="carriage"/> <child link="turret"/>
    <origin xyz="0 0 0.1"/> <axis xyz="0 0 -1"/>
  </joint>
  <joint name="c_bolt" type="fixed">
    <parent link="turret"/> <child link="bracket"/>
    <origin xyz="0.02 0.03 0.1" rpy="0.3 -0.4 0.5"/>
  </joint>
  <joint name="d_luff" type="revolute">
    <parent link="bracket"/> <child link="boom"/>
    <limit lower="-1" upper="1.5" velocity="1" effort="1"/>
  </joint>
  <joint name="e_level" type="revolute">
    <parent link="boom"/> <child link="jib"/>
    <origin xyz="0 0.4 0"/> <axis xyz="0 0.6 0.8"/>
    <limit lower="-3" upper="3" velocity="1" effort="1"/>
    <mimic joint="d_luff" multiplier="-0.5" offset="0.2"/>
  </joint>
  <joint name="f_mount" type="fixed">
    <parent link="jib"/> <child link="tool"/>
    <origin xyz="0.2 0.1 0" rpy="1 2 3"/>
  </joint>
  <joint name="g_look" type="revolute">
    <parent link="carriage"/> <child link="mast"/>
    <origin xyz="0 -0.2 0.5"/> <axis xyz="0 1 0"/>
    <limit lower="0.2" upper="1" velocity="1" effort="1"/>
  </joint>
</robot>
