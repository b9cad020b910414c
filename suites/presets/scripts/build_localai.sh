#!/bin/sh
# Builds LocalAI's server without its web UI, and its llama.cpp back end in out/backends. `make build` alone would
# leave out all the code that runs the model.
set -e
# shellcheck source=/dev/null
. "$TOKPACE_SCRIPTS"/functions.sh

backend=backend/cpp/llama-cpp
if [ ! -e $backend/run.sh ]; then
    echo "This revision of LocalAI has no $backend/run.sh, so the preset cannot build it." >&2
    exit 2
fi

export NATIVE=true CMAKE_ARGS="-DCMAKE_BUILD_TYPE=Release -DLLAMA_OPENSSL=OFF ${CMAKE_ARGS:-}"
if use_cuda; then export BUILD_TYPE=cublas; fi
command -v grpc_cpp_plugin >/dev/null || export BUILD_GRPC_FOR_BACKEND_LLAMA=true

# Its Makefile fetches llama.cpp and copies the back end's sources into that only once.
renew $backend/llama.cpp $backend
rm -rf $backend/grpc-server out/backends
if ! make -C $backend build-llama-cpp-grpc-server VARIANT=llama-cpp; then
    # Half a checkout would fail the next revision too.
    rm -rf $backend/llama.cpp
    exit 1
fi
mkdir -p out/backends/llama-cpp
cp $backend/run.sh out/backends/llama-cpp/
# run.sh starts the program of this name if there is no other.
cp $backend/grpc-server out/backends/llama-cpp/llama-cpp-fallback

# The UI is built only if this folder is missing.
ui=core/http/react-ui/dist
if [ -d core/http/react-ui ] && [ ! -e $ui ]; then
    trap 'rm -rf $ui' EXIT
    mkdir $ui
    echo >$ui/index.html
fi
make build
