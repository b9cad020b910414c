#!/bin/sh
# Builds llama-cpp-python with its server, into a virtual environment in out/.
set -e
# shellcheck source=/dev/null
. "$TOKPACE_SCRIPTS"/functions.sh

cuda=OFF
if use_cuda; then cuda=ON; fi
export CMAKE_ARGS="-DGGML_CUDA=$cuda ${CMAKE_ARGS:-}"
# Otherwise each build compiles all of llama.cpp in a new temporary folder.
export SKBUILD_BUILD_DIR=build/tokpace
make_environment pyproject.toml
install_package '.[server]'
make_environment_movable
