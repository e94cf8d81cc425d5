find_package(Threads REQUIRED)

file(GLOB kernel_files CONFIGURE_DEPENDS backends/*/kernels/*.cuh)
add_custom_command(
    OUTPUT embedded_files.c
    COMMAND ${CMAKE_COMMAND} "-DFILES=${kernel_files}" -DOUTPUT=embedded_files.c
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${kernel_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)

option(TILEWRIGHT_POSIX_ONLY "Use no call that only Linux has, as on every other system" OFF)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(TILEWRIGHT_POSIX_ONLY ON)
endif()
if(TILEWRIGHT_POSIX_ONLY)
    list(FILTER sources EXCLUDE REGEX "/machine_linux\\.c$")
else()
    list(FILTER sources EXCLUDE REGEX "/machine_posix\\.c$")
endif()

# Only these files may use their instructions, so that the library starts on any CPU.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    set_source_files_properties(backends/cpu/isa/avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
    set_source_files_properties(backends/cpu/isa/avx512.c PROPERTIES
        COMPILE_OPTIONS "-mfma;-mavx512f;-mavx512dq;-mavx512bw;-mavx512vl")
endif()

add_library(tilewright_objects OBJECT ${sources} embedded_files.c)
target_include_directories(tilewright_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})

foreach(kind STATIC SHARED)
    string(TOLOWER tilewright_${kind} library)
    add_library(${library} ${kind} $<TARGET_OBJECTS:tilewright_objects>)
    set_target_properties(${library} PROPERTIES
        OUTPUT_NAME tilewright
        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(${library} PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(tilewright_shared PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
if(TILEWRIGHT_POSIX_ONLY) # tells the tests what to expect
    target_compile_definitions(tilewright_static INTERFACE TW_POSIX_ONLY)
endif()
