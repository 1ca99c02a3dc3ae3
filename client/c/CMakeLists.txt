cmake_minimum_required(VERSION 3.16)
project(awp_edge VERSION 0.1.0 LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

file(GLOB sources CONFIGURE_DEPENDS awp_*.c)
file(GLOB headers awp_*.h awp_*.hpp)
list(FILTER headers EXCLUDE REGEX "_private\\.h$")

# Static, and fit for a shared object such as a ROS 2 plugin.
add_library(awp_edge STATIC ${sources})
add_library(awp_edge::awp_edge ALIAS awp_edge)
set_target_properties(awp_edge PROPERTIES C_STANDARD 11 POSITION_INDEPENDENT_CODE ON PUBLIC_HEADER "${headers}")
target_include_directories(awp_edge PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(awp_edge PRIVATE rt) # shm_open, before glibc 2.34

set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/awp_edge)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/awp_edge)
install(TARGETS awp_edge EXPORT awp_edge PUBLIC_HEADER DESTINATION ${include_dir} INCLUDES DESTINATION ${include_dir})
install(EXPORT awp_edge NAMESPACE awp_edge:: FILE awp_edgeConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(awp_edgeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/awp_edgeConfigVersion.cmake DESTINATION ${package_dir})

# Its paths start from the file itself, so they hold under any prefix.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR}/awp_edge)
configure_file(awp_edge.pc.in awp_edge.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/awp_edge.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
