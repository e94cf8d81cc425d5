add_executable(call_cost call_cost.c)
target_include_directories(call_cost PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(call_cost PRIVATE tilewright_static)
