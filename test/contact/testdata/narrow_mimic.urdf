<robot name="narrow_mimic">
  <link name="link0"/>
  <link name="link1"/>
  <joint name="joint1" type="revolute"><parent link="link0"/><child link="link1"/><origin xyz="0 0 0.1"/><axis xyz="0 0 1"/><limit lower="-2" upper="2" velocity="2" effort="5"/></joint>
  <link name="link2"/>
  <joint name="joint2" type="revolute"><parent link="link1"/><child link="link2"/><origin xyz="0 0 0.1"/><axis xyz="0 1 0"/><limit lower="-2" upper="2" velocity="2" effort="5"/></joint>
  <link name="follower_link"/>
  <joint name="follower" type="revolute"><parent link="link2"/><child link="follower_link"/><origin xyz="0 0 0.1"/><axis xyz="0 1 0"/><limit lower="-0.9" upper="0.7" velocity="2" effort="5"/><mimic joint="joint2" multiplier="-2" offset="0.1"/></joint>
</robot>
