# What `cmake --install` gives: the command, the libraries, the headers, a CMake package and a pkg-config file.
# Every path in them is relative, so the prefix can be chosen late, or moved.
include(CMakePackageConfigHelpers)

install(TARGETS tilewright_static tilewright_shared EXPORT tilewright
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(TARGETS tilewright_command)
if(TARGET tilewright_blas)
    install(TARGETS tilewright_blas)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tilewright)
install(EXPORT tilewright NAMESPACE tilewright:: FILE tilewright-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tilewright-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tilewright-config.cmake ${PROJECT_BINARY_DIR}/tilewright-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flags)
configure_file(cmake/tilewright.pc.in tilewright.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tilewright.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
