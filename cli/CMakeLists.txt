file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(tilewright_cli STATIC ${sources})
target_include_directories(tilewright_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(tilewright_cli PRIVATE _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(tilewright_cli PRIVATE FROM_BIN_TO_LIB="${bin_to_lib}")
target_link_libraries(tilewright_cli PUBLIC tilewright_static)

add_executable(tilewright_command main.c)
set_target_properties(tilewright_command PROPERTIES
    OUTPUT_NAME tilewright
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(tilewright_command PRIVATE tilewright_cli)
