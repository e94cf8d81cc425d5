# The project's sources again under other sanitizers, less those that match `left_out`. These objects come before
# the library, which then supplies only the rest: the CPU's kernels take minutes to compile when instrumented.
function(add_instrumented name globs left_out sanitizers)
    list(TRANSFORM globs PREPEND ${PROJECT_SOURCE_DIR}/)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${globs})
    list(FILTER sources EXCLUDE REGEX "${left_out}|/base/machine_|/cli/main\\.c$")
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${sources})
    target_include_directories(${name} PUBLIC
        ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/cli)
    target_compile_definitions(${name} PUBLIC _XOPEN_SOURCE=700)
    target_compile_options(${name} PUBLIC -O1 -g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all)
    target_link_options(${name} PUBLIC -fsanitize=${sanitizers})
endfunction()

add_subdirectory(../fuzz fuzz)

# The command, with calls that fail on request; and a compiler that does too.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    add_executable(failing_command EXCLUDE_FROM_ALL failing_calls.c ${PROJECT_SOURCE_DIR}/cli/main.c)
    target_include_directories(failing_command PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(failing_command PRIVATE tilewright_cli)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS failing_calls.c)
    file(STRINGS failing_calls.c calls REGEX "^[A-Z]+_CALL")
    list(TRANSFORM calls REPLACE "^[A-Z_]+\\(([a-z0-9_]+),.*" "LINKER:--wrap=\\1")
    target_link_options(failing_command PRIVATE ${calls})
    if(NOT TILEWRIGHT_SANITIZE) # this one needs no instrumented code, and starts much sooner
        target_link_options(failing_command PRIVATE -fsanitize=leak)
    endif()

    add_library(failing_nvrtc MODULE EXCLUDE_FROM_ALL failing_nvrtc.c)
    set_target_properties(failing_nvrtc PROPERTIES OUTPUT_NAME nvrtc SUFFIX .so.12)
    add_dependencies(failing_command failing_nvrtc)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
if(TILEWRIGHT_SANITIZE) # which holds on to freed memory
    list(FILTER test_sources EXCLUDE REGEX "flat_memory")
endif()
foreach(source IN LISTS test_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ../c)
    target_compile_definitions(${name} PRIVATE _XOPEN_SOURCE=700)
    target_link_libraries(${name} PRIVATE tilewright_static)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

# Under ThreadSanitizer. The target `races` builds them, and `ctest -C raced -L raced` runs them.
add_instrumented(raced_core "src/*.c" "/isa/|/cuda/|/opencl/" thread)
add_custom_target(races)
foreach(test threads profile)
    add_executable(raced_${test} EXCLUDE_FROM_ALL ../c/test_${test}.c)
    target_link_libraries(raced_${test} PRIVATE raced_core tilewright_static)
    add_dependencies(races raced_${test})
    add_test(NAME raced_${test} COMMAND raced_${test} CONFIGURATIONS raced)
    set_tests_properties(raced_${test} PROPERTIES LABELS raced TIMEOUT 300 ENVIRONMENT
        "TILEWRIGHT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;TILEWRIGHT_THREADS=4")
endforeach()
