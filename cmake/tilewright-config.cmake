# find_package(tilewright) gives the libraries tilewright::shared and tilewright::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tilewright-targets.cmake)
