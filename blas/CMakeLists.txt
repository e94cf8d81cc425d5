file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tilewright_blas_objects OBJECT ${sources})
target_include_directories(tilewright_blas_objects PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tilewright_blas_objects PUBLIC tilewright_static)

# A whole copy of the library is inside, unseen, so that it clashes with no other copy in the process.
add_library(tilewright_blas SHARED)
set_target_properties(tilewright_blas PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(tilewright_blas PRIVATE tilewright_blas_objects)
target_link_options(tilewright_blas PRIVATE LINKER:--exclude-libs,ALL)

# The command looks for it beside itself, and the package's command is in the extension.
add_dependencies(tilewright_command tilewright_blas)
if(TILEWRIGHT_PYTHON)
    add_custom_target(tilewright_python_blas ALL
        ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:tilewright_blas>
        ${PROJECT_BINARY_DIR}/python/tilewright/$<TARGET_FILE_NAME:tilewright_blas>)
endif()
if(SKBUILD)
    install(TARGETS tilewright_blas DESTINATION tilewright COMPONENT python)
endif()
