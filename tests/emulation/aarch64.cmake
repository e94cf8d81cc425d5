# Builds for 64-bit Arm, and runs the tests under qemu-user. The tools are found on the PATH.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
find_program(CMAKE_C_COMPILER aarch64-linux-gnu-gcc REQUIRED)

# Debian's C library for Arm is installed or unpacked beside its compiler.
get_filename_component(CMAKE_SYSROOT ${CMAKE_C_COMPILER}/../../.. ABSOLUTE)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${CMAKE_SYSROOT}/usr/aarch64-linux-gnu)
