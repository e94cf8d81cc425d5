find_package(Threads REQUIRED)

file(GLOB kernel_files CONFIGURE_DEPENDS backends/*/kernels/*.cuh backends/*/kernels/*.cl)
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

# Only an instruction set's own file may use it, so that the library starts on any CPU.
# These files take over half of the build's time, so they are started first.
option(TILEWRIGHT_AVX512 "Build the AVX-512 kernels, on x86-64" ON)
list(FILTER sources EXCLUDE REGEX "/isa/[^/]*$")
macro(add_isa name)
    list(PREPEND sources backends/cpu/isa/${name}.c)
    set_source_files_properties(backends/cpu/isa/${name}.c PROPERTIES COMPILE_OPTIONS "${ARGN}")
    if(TILEWRIGHT_SANITIZE) # it then compiles in half the time
        set_property(SOURCE backends/cpu/isa/${name}.c APPEND PROPERTY COMPILE_OPTIONS -O1)
    endif()
endmacro()
add_isa(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    set(avx2 -mavx2 -mfma -mf16c)
    set(avx512 ${avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
    add_isa(avx2 ${avx2})
    add_isa(avx2_vnni ${avx2} -mavxvnni)
    if(TILEWRIGHT_AVX512)
        add_isa(avx512 ${avx512})
        add_isa(avx512_vnni ${avx512} -mavx512vnni)
        add_isa(avx512_bf16 ${avx512} -mavx512bf16)
    else()
        set_source_files_properties(backends/cpu/isas.c PROPERTIES COMPILE_DEFINITIONS TW_WITHOUT_AVX512)
    endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    add_isa(neon)
    add_isa(neon_dot -march=armv8.2-a+dotprod)
endif()

add_library(tilewright_objects OBJECT ${sources} embedded_files.c)
target_include_directories(tilewright_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})

foreach(kind STATIC SHARED)
    string(TOLOWER ${kind} short_name)
    set(library tilewright_${short_name})
    add_library(${library} ${kind} $<TARGET_OBJECTS:tilewright_objects>)
    add_library(tilewright::${short_name} ALIAS ${library})
    set_target_properties(${library} PROPERTIES
        EXPORT_NAME ${short_name}
        OUTPUT_NAME tilewright
        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${library} PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(tilewright_shared PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
if(TILEWRIGHT_POSIX_ONLY) # tells the tests what to expect
    target_compile_definitions(tilewright_static INTERFACE $<BUILD_INTERFACE:TW_POSIX_ONLY>)
endif()
