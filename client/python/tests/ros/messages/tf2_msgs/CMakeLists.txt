# The few types of tf2_msgs that the bridge uses, since that package has no wheel.
cmake_minimum_required(VERSION 3.20)
project(tf2_msgs)
set(uses geometry_msgs)
foreach(package ament_cmake rosidl_default_generators ${uses})
  find_package(${package} REQUIRED)
endforeach()
rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES ${uses})
ament_package()
