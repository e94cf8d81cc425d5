# A project of its own. It needs only Tilewright's headers:
#     cmake -S . -B build -DTILEWRIGHT_INCLUDE_DIR=/path/to/include && cmake --build build
#     TILEWRIGHT_PLUGINS=$PWD/build/libtoy.so tilewright doctor
cmake_minimum_required(VERSION 3.18)
project(toy LANGUAGES C)

add_library(toy MODULE device.c solver.c)
set_target_properties(toy PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_include_directories(toy PRIVATE ${TILEWRIGHT_INCLUDE_DIR})
