#!/bin/sh
# Prints what decides a build besides its sources and its target's keys: the compilers, the variables that build
# tools read, and the GPUs, for which a build may be made. It prints nothing that differs between two like machines.
export LC_ALL=C RUSTUP_AUTO_INSTALL=0

for compiler in "${CC:-cc}" "${CXX:-c++}" "${CUDACXX:-nvcc}" /usr/local/cuda/bin/nvcc rustc; do
    # shellcheck disable=SC2086 # CC may hold several words
    "$compiler" --version || $compiler --version
done 2>/dev/null
go version 2>/dev/null

env | grep -E '^(CC|CXX|CUDACXX|CUDA_HOME|CUDAARCHS|CMAKE_ARGS|CMAKE_GENERATOR|TOKPACE_GPU|(CGO_)?(C|CXX|CPP|LD|CUDA|RUST|GO)FLAGS)=' | sort
grep -h '^Model:' /proc/driver/nvidia/gpus/*/information 2>/dev/null | sort -u
