# Builds for arm64 against the sysroot in the build folder, and runs the tests under qemu-user. See ./dev arm64.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${CMAKE_SYSROOT}")
set(ENV{PKG_CONFIG_LIBDIR} "${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig")
find_program(QEMU qemu-aarch64 REQUIRED)
# This is Graviton 2's core. qemu's default core authenticates pointers, which is slow to emulate.
set(CMAKE_CROSSCOMPILING_EMULATOR "${QEMU}" -cpu neoverse-n1 -L "${CMAKE_SYSROOT}")
