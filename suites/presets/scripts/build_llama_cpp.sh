#!/bin/sh
# Builds those of llama-server and llama-bench that the target keeps, without the web UI, the tests or HTTPS.
set -e
# shellcheck source=/dev/null
. "$TOKPACE_SCRIPTS"/functions.sh

case ${TOKPACE_ARTIFACTS:-} in
*llama-server*llama-bench* | *llama-bench*llama-server*) targets='llama-server llama-bench' ;;
*llama-server*) targets=llama-server ;;
*llama-bench*) targets=llama-bench ;;
*) targets='llama-server llama-bench' ;;
esac

# Until May 2025 both programs were among the examples.
examples=OFF
[ -d tools/server ] || examples=ON
cuda=OFF
if use_cuda; then cuda=ON; fi
# The programs are moved after the build, so they must look for their libraries beside themselves.
# shellcheck disable=SC2016
beside='$ORIGIN'
[ "$(uname)" != Darwin ] || beside=@loader_path

# The options for the UI and for HTTPS have had several names.
# shellcheck disable=SC2086 # CMAKE_ARGS is a list of words
cmake -B out --no-warn-unused-cli -Wno-deprecated -DCMAKE_BUILD_TYPE=Release -DGGML_CUDA=$cuda \
    -DBUILD_SHARED_LIBS=ON -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON -DCMAKE_INSTALL_RPATH="$beside" \
    -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=$examples -DLLAMA_BUILD_APP=OFF \
    -DLLAMA_BUILD_UI=OFF -DLLAMA_BUILD_WEBUI=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_USE_PREBUILT_WEBUI=OFF \
    -DLLAMA_CURL=OFF -DLLAMA_OPENSSL=OFF ${CMAKE_ARGS:-}
# shellcheck disable=SC2086
cmake --build out --target $targets
