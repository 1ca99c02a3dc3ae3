cmake_minimum_required(VERSION 3.16)
project(policy CXX)

find_package(awp_edge 0.1 REQUIRED)
add_executable(policy policy.cpp)
target_link_libraries(policy awp_edge::awp_edge)
