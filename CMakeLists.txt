cmake_minimum_required(VERSION 3.16)
project(cs_recovery)

# colcon does not look below a package.xml, so this package builds cs_msgs itself.
# With symlink install on in both projects, ament's install() override recurses without end.
set(AMENT_CMAKE_SYMLINK_INSTALL OFF)
add_subdirectory(src/cs_msgs)
unset(AMENT_CMAKE_SYMLINK_INSTALL)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)

ament_python_install_package(cs_recovery PACKAGE_DIR src/cs_recovery)
ament_python_install_package(rl_agent PACKAGE_DIR src/rl_agent)
ament_python_install_package(sim_bridge PACKAGE_DIR sim_bridge)

function(install_executable destination name module)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/executables/${name}")
  configure_file(cmake/executable.py.in "${script}" @ONLY)
  install(PROGRAMS "${script}" DESTINATION "${destination}")
endfunction()

install_executable(lib/cs_recovery cs_recovery cs_recovery.nodes.recovery)
install_executable(lib/cs_recovery rl_agent rl_agent.node)
install_executable(lib/cs_recovery walker_bridge sim_bridge.walker.bridge)
install_executable(lib/cs_recovery doom_bridge sim_bridge.doom.bridge)
install_executable(lib/cs_recovery dropout cs_recovery.nodes.dropout)
install_executable(lib/cs_recovery sparse_recovery cs_recovery.nodes.sparse)
install_executable(bin cs-recovery cs_recovery.cli.main)
install_executable(bin cs-sim sim_bridge.cli.main)

install(DIRECTORY config launch DESTINATION share/cs_recovery)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(tests tests TIMEOUT 1200 WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endif()

ament_package()
