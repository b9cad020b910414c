#!/bin/sh
# build_with_cargo.sh CARGO_OPTION...
# Builds a Rust engine that has the features "cuda" and "metal", with the one that suits this machine.
set -e
# shellcheck source=/dev/null
. "$TOKPACE_SCRIPTS"/functions.sh

if use_cuda; then
    set -- "$@" --features cuda
elif [ "$(uname -sm)" = "Darwin arm64" ] && [ "${TOKPACE_GPU:-}" != off ]; then
    set -- "$@" --features metal
fi
exec cargo build --release "$@"
