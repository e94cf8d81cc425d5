#!/bin/sh
# Builds run.cc against the runtime in TVM's wheels, as the program that the argument names.
set -eu
packages=$("${PYTHON:-python3}" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
c++ -std=c++17 "$(dirname "$0")/run.cc" -o "$1" -I"$packages/tvm_ffi/include" \
    -L"$packages/tvm/lib" -L"$packages/tvm_ffi/lib" -Wl,-rpath,"$packages/tvm/lib:$packages/tvm_ffi/lib" \
    -Wl,--no-as-needed -ltvm_runtime -ltvm_ffi
