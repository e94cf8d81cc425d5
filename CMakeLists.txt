cmake_minimum_required(VERSION 3.18)
project(tilewright VERSION 0.1.0 LANGUAGES C)

option(TILEWRIGHT_WERROR "Treat warnings as errors" OFF)
set(TILEWRIGHT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# A compiler must never fuse a multiply and an add: results would depend on the compiler.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers)
add_compile_definitions(_POSIX_C_SOURCE=200809L)
if(TILEWRIGHT_WERROR)
    add_compile_options(-Werror)
endif()
if(TILEWRIGHT_SANITIZE)
    add_compile_options(-g -fsanitize=${TILEWRIGHT_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${TILEWRIGHT_SANITIZE})
endif()

add_subdirectory(src)
