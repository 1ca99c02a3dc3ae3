# The few types of control_msgs that the bridge uses, since that package has no wheel.
cmake_minimum_required(VERSION 3.20)
project(control_msgs)
set(uses builtin_interfaces std_msgs trajectory_msgs)
foreach(package ament_cmake rosidl_default_generators ${uses})
  find_package(${package} REQUIRED)
endforeach()
rosidl_generate_interfaces(control_msgs action/FollowJointTrajectory.action msg/JointTolerance.msg DEPENDENCIES ${uses})
ament_package()
