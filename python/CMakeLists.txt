# Leaves an importable, self-contained package in the build folder's python/tilewright.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

set(TILEWRIGHT_DLPACK_DIR "" CACHE PATH "A folder with dlpack.h or dlpack/dlpack.h; empty: apache-tvm-ffi's")
set(dlpack_dir ${TILEWRIGHT_DLPACK_DIR})
if(NOT dlpack_dir)
    execute_process(
        COMMAND ${Python_EXECUTABLE} -c
                "import importlib.util as u; print(*u.find_spec('tvm_ffi').submodule_search_locations)"
        OUTPUT_VARIABLE dlpack_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
unset(dlpack_include CACHE)
find_path(dlpack_include dlpack.h PATHS ${dlpack_dir} PATH_SUFFIXES dlpack include/dlpack NO_DEFAULT_PATH)
if(NOT dlpack_include)
    message(FATAL_ERROR "The Python package needs dlpack.h 1.3 or later. Run "
                        "`${Python_EXECUTABLE} -m pip install apache-tvm-ffi`, or set TILEWRIGHT_DLPACK_DIR.")
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/tilewright)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(tilewright_python MODULE ${native_sources})
set_target_properties(tilewright_python PROPERTIES
    PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(tilewright_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(tilewright_python SYSTEM PRIVATE ${dlpack_include})
target_link_libraries(tilewright_python PRIVATE tilewright_cli Python::Module)
target_include_directories(tilewright_python PRIVATE ${PROJECT_SOURCE_DIR})
if(CMAKE_SYSTEM_NAME STREQUAL Linux) # so that another libtilewright in the process cannot stand in for ours
    target_link_options(tilewright_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     tilewright/*.py tilewright/*.pyi tilewright/*.h tilewright/py.typed)
foreach(source ${python_sources})
    configure_file(${source} ${source} COPYONLY)
endforeach()

# TVM links these into the libraries that it exports.
configure_file(${PROJECT_SOURCE_DIR}/include/tilewright.h ${package}/include/tilewright.h COPYONLY)
add_custom_target(tilewright_python_archive ALL
    ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:tilewright_static> ${package})

# A wheel's binaries all sit directly in the package, since they look for NVIDIA's wheels beside that folder.
if(SKBUILD)
    set_property(TARGET tilewright_shared PROPERTY SOVERSION) # a wheel cannot hold the link that this makes
    install(TARGETS tilewright_python tilewright_static tilewright_shared
            DESTINATION tilewright COMPONENT python)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION tilewright COMPONENT python)
else() # what an installer would write from pyproject.toml, so that torch.compile finds this build too
    file(WRITE ${package}.dist-info/METADATA
         "Metadata-Version: 2.1\nName: tilewright\nVersion: ${PROJECT_VERSION}\n")
    file(WRITE ${package}.dist-info/entry_points.txt
         "[torch_dynamo_backends]\ntilewright = tilewright.torch.backend:compile_graph\n")
endif()
