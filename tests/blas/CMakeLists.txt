# As in tests/c. They link the library's objects, so that they can read its counters and refuse it memory.
foreach(name test_blas_routines test_blas_hosts)
    add_executable(${name} ${name}.c)
    target_include_directories(${name} PRIVATE ../c)
    target_link_libraries(${name} PRIVATE tilewright_blas_objects)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES
        TIMEOUT 300
        ENVIRONMENT TILEWRIGHT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
        FAIL_REGULAR_EXPRESSION "is illegal")
endforeach()

# A fault in a program must not pass because the last resort gives the right answer.
set_property(TEST test_blas_routines APPEND PROPERTY FAIL_REGULAR_EXPRESSION "slow loop")

foreach(allocator malloc calloc realloc aligned_alloc posix_memalign)
    target_link_options(test_blas_hosts PRIVATE LINKER:--wrap=${allocator})
endforeach()
