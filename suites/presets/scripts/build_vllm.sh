#!/bin/sh
# Builds vLLM with its kernels, into a virtual environment in out/. Its own setup.py chooses the device.
set -e
# shellcheck source=/dev/null
. "$TOKPACE_SCRIPTS"/functions.sh

# With either of these, setup.py would take the kernels from a published wheel.
unset VLLM_USE_PRECOMPILED VLLM_PRECOMPILED_WHEEL_LOCATION
use_cuda || true
make_environment pyproject.toml 'requirements*'
install_package .
make_environment_movable
