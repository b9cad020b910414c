#!/bin/sh
# Builds Ollama 0.5.8 or later with its native libraries. Without them it has no AVX and no GPU, and from 0.30 on it
# cannot run a GGUF file at all.
set -e
# shellcheck source=/dev/null
. "$TOKPACE_SCRIPTS"/functions.sh

if [ ! -e CMakeLists.txt ]; then
    echo "This revision of Ollama is older than 0.5.8, which is the first that the preset can build." >&2
    exit 2
fi

# Go's cache does not notice a change in a header of another folder, but does notice a change in these flags.
native=-DTOKPACE_SOURCES=$(checksum_of '*.h' '*.hpp' ':!build')
export CGO_CFLAGS="${CGO_CFLAGS:--O2 -g} $native" CGO_CXXFLAGS="${CGO_CXXFLAGS:--O2 -g} $native"

# llama.cpp is fetched and patched only once.
renew build LLAMA_CPP_VERSION 'llama/compat/*.patch' 'llama/compat/*.cmake'
rm -rf build/lib/ollama

if [ -e LLAMA_CPP_VERSION ]; then
    set -- -DOLLAMA_LLAMA_BACKENDS=
    if use_cuda; then
        major=$(nvcc --version | sed -n 's/.*release \([0-9]*\).*/\1/p')
        set -- -DOLLAMA_LLAMA_BACKENDS="cuda_v$major" -DCMAKE_CUDA_ARCHITECTURES=native
    fi
elif use_cuda; then
    set -- -DCMAKE_CUDA_COMPILER="$(command -v nvcc)"
else
    set -- -DCMAKE_CUDA_COMPILER=NOTFOUND
fi

# shellcheck disable=SC2086 # CMAKE_ARGS is a list of words
cmake -B build -DCMAKE_BUILD_TYPE=Release "$@" ${CMAKE_ARGS:-}
cmake --build build
# From 0.30 on, CMake builds the Go program too.
[ -e cmake/local.cmake ] || go build -o ollama .
# Older builds for Apple's chips have no libraries.
mkdir -p build/lib/ollama
