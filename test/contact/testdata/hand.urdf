<robot name="hand">
  <link name="link0"/>
  <link name="link1"/>
  <joint name="joint1" type="revolute"><parent link="link0"/><child link="link1"/><origin xyz="0 0 0.1"/><axis xyz="0 0 1"/><limit lower="-2" upper="2" velocity="2" effort="5"/></joint>
  <link name="link2"/>
  <joint name="joint2" type="revolute"><parent link="link1"/><child link="link2"/><origin xyz="0 0 0.1"/><axis xyz="0 1 0"/><limit lower="-2" upper="2" velocity="2" effort="5"/></joint>
  <link name="palm"/>
  <joint name="palm_mount" type="fixed"><parent link="link2"/><child link="palm"/><origin xyz="0 0 0.1"/></joint>
  <link name="thumb1_link"/>
  <joint name="thumb1" type="revolute"><parent link="palm"/><child link="thumb1_link"/><origin xyz="0 -0.03 0.02"/><axis xyz="0 1 0"/><limit lower="0" upper="1" velocity="2" effort="5"/></joint>
  <link name="thumb2_link"/>
  <joint name="thumb2" type="revolute"><parent link="thumb1_link"/><child link="thumb2_link"/><origin xyz="0 0 0.03"/><axis xyz="0 1 0"/><limit lower="0" upper="1" velocity="2" effort="5"/></joint>
  <link name="index1_link"/>
  <joint name="index1" type="revolute"><parent link="palm"/><child link="index1_link"/><origin xyz="0 0 0.02"/><axis xyz="0 1 0"/><limit lower="0" upper="1" velocity="2" effort="5"/></joint>
  <link name="index2_link"/>
  <joint name="index2" type="revolute"><parent link="index1_link"/><child link="index2_link"/><origin xyz="0 0 0.03"/><axis xyz="0 1 0"/><limit lower="0" upper="1" velocity="2" effort="5"/></joint>
  <link name="middle1_link"/>
  <joint name="middle1" type="revolute"><parent link="palm"/><child link="middle1_link"/><origin xyz="0 0.03 0.02"/><axis xyz="0 1 0"/><limit lower="0" upper="1" velocity="2" effort="5"/></joint>
  <link name="middle2_link"/>
  <joint name="middle2" type="revolute"><parent link="middle1_link"/><child link="middle2_link"/><origin xyz="0 0 0.03"/><axis xyz="0 1 0"/><limit lower="0" upper="1" velocity="2" effort="5"/></joint>
</robot>
