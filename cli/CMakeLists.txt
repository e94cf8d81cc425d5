file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(tilewright_command ${sources})
set_target_properties(tilewright_command PROPERTIES
    OUTPUT_NAME tilewright
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(tilewright_command PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(tilewright_command PRIVATE _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
target_link_libraries(tilewright_command PRIVATE tilewright_static)
