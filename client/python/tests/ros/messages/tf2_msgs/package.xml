<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.0</version>
  <description>For tests</description>
  <maintainer email="awp-edge@example.invalid">awp-edge</maintainer>
  <license>None</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
