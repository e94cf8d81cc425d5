# The CPU's tests again, on instruction sets that this machine may lack. The target `emulated` builds them, and
# `ctest -C emulated -L emulated` runs them.
add_custom_target(emulated)

# What follows the program is its environment.
function(add_emulated_test name program)
    add_dependencies(emulated ${program})
    add_test(NAME ${name} COMMAND ${program} CONFIGURATIONS emulated)
    set_tests_properties(${name} PROPERTIES LABELS emulated TIMEOUT 900 ENVIRONMENT
        "TILEWRIGHT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;${ARGN}")
endfunction()

if(CMAKE_CROSSCOMPILING) # by aarch64.cmake
    set(base QEMU_CPU=cortex-a53 TILEWRIGHT_ISA=neon-base)
    add_emulated_test(neon-base.wide_floats test_cpu_products ${base} "TEST_TYPES=f32 f64")
    add_emulated_test(neon-base.narrow_floats test_cpu_products ${base} "TEST_TYPES=f16 bf16 f8e4m3")
    add_emulated_test(neon-base.integers test_cpu_products ${base} "TEST_TYPES=i8 u8")
    add_emulated_test(neon-base.quantised test_cpu_quantised ${base})
    add_emulated_test(neon-base.convolution test_cpu_convolution ${base} "TEST_TYPES=f32 bf16 u8")
    add_emulated_test(neon-base.reductions test_cpu_reductions ${base})
    # It adds kernels only for integers.
    add_emulated_test(neon-dot.integers test_cpu_products
        QEMU_CPU=neoverse-n1 TILEWRIGHT_ISA=neon-dot "TEST_TYPES=i8 u8")
    add_emulated_test(neon-dot.convolution test_cpu_convolution
        QEMU_CPU=neoverse-n1 TILEWRIGHT_ISA=neon-dot "TEST_TYPES=i8 u8")
    # Left to choose, it must not take instructions that this CPU lacks.
    add_emulated_test(neon.gemm test_gemm QEMU_CPU=cortex-a53)
    add_emulated_test(neon.functions test_cpu_functions QEMU_CPU=cortex-a53)
    return()
endif()

# These objects come before the library, so the linker leaves the real ones out.
set(cpu ${PROJECT_SOURCE_DIR}/src/backends/cpu)
file(GLOB isa_files CONFIGURE_DEPENDS ${cpu}/isa/avx512*.c ${cpu}/isa/avx2_vnni.c)
add_library(simulated_isas OBJECT EXCLUDE_FROM_ALL ${isa_files} ${cpu}/isas.c)
target_include_directories(simulated_isas PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(simulated_isas SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/.deps-emulation/usr/include)
target_compile_options(simulated_isas PRIVATE
    -O1 -mavx2 -mfma -mf16c -Wno-psabi -include ${CMAKE_CURRENT_SOURCE_DIR}/simulated.h)

foreach(test products quantised convolution reductions functions)
    add_executable(simulated_${test} EXCLUDE_FROM_ALL ../c/test_cpu_${test}.c)
    target_link_libraries(simulated_${test} PRIVATE simulated_isas tilewright_static)
endforeach()

foreach(isa avx2-vnni avx512-base avx512-vnni avx512-bf16)
    add_emulated_test(${isa}.products simulated_products TILEWRIGHT_ISA=${isa})
    add_emulated_test(${isa}.quantised simulated_quantised TILEWRIGHT_ISA=${isa})
    add_emulated_test(${isa}.convolution simulated_convolution TILEWRIGHT_ISA=${isa})
endforeach()
add_emulated_test(avx512.reductions simulated_reductions)
add_emulated_test(avx512.functions simulated_functions)
