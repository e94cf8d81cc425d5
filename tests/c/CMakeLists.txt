# Each test_*.c is a program, written with check.h. It may include the library's own headers.
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS test_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${name} PRIVATE tilewright_static)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES
        TIMEOUT 300
        ENVIRONMENT TILEWRIGHT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endforeach()

foreach(allocator malloc calloc realloc aligned_alloc posix_memalign)
    target_link_options(test_allocation PRIVATE LINKER:--wrap=${allocator})
endforeach()

function(add_header_test name source)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES C_STANDARD 99 CXX_STANDARD 11 CXX_EXTENSIONS OFF)
    target_compile_options(${name} PRIVATE -pedantic-errors)
    target_link_libraries(${name} PRIVATE tilewright_shared)
    add_test(NAME ${name} COMMAND ${name})
endfunction()

add_header_test(header_as_c99 header_user.c)

# Only a C compiler is required, but CI must have both.
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER OR DEFINED ENV{CI})
    enable_language(CXX)
    configure_file(header_user.c header_user.cpp COPYONLY)
    add_header_test(header_as_cpp header_user.cpp)
endif()

add_test(NAME exports COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
         -DLIBRARY=$<TARGET_FILE:tilewright_shared> -DARCHIVE=$<TARGET_FILE:tilewright_static>
         -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
