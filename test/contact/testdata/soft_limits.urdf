<robot name="soft_limits">
  <link name="link0"/>
  <link name="link1"/>
  <joint name="joint1" type="revolute"><parent link="link0"/><child link="link1"/><origin xyz="0 0 0.1"/><axis xyz="0 0 1"/><limit lower="-2" upper="2" velocity="2" effort="5"/></joint>
  <link name="link2"/>
  <joint name="joint2" type="revolute"><parent link="link1"/><child link="link2"/><origin xyz="0 0 0.1"/><axis xyz="0 1 0"/><limit lower="-2" upper="2" velocity="2" effort="5"/><safety_controller soft_lower_limit="-0.3" soft_upper_limit="0.5" k_position="100" k_velocity="40"/></joint>
</robot>
