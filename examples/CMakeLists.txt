# A project of its own, which uses an installed Tilewright: see docs/install.md.
cmake_minimum_required(VERSION 3.18)
project(examples LANGUAGES C CXX)

find_package(tilewright 0.1 REQUIRED)

add_executable(layer layer.c)
target_link_libraries(layer PRIVATE tilewright::shared)

add_executable(mlp mlp.cc)
target_compile_features(mlp PRIVATE cxx_std_17)
target_link_libraries(mlp PRIVATE tilewright::static)
