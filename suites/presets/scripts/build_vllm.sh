#!/bin/sh
# Builds vLLM with its kernels, into a virtual environment in out/.
set -e
# shellcheck source=/dev/null
. "$TOKPACE_SCRIPTS"/functions.sh

# With either of these, setup.py would take the kernels from a published wheel.
unset VLLM_USE_PRECOMPILED VLLM_PRECOMPILED_WHEEL_LOCATION
# setup.py builds for the device of the PyTorch that it finds, and the one that pip takes by default is for CUDA.
if ! use_cuda && [ "${VLLM_TARGET_DEVICE:-cpu}" = cpu ]; then
    export VLLM_TARGET_DEVICE=cpu
    export PIP_EXTRA_INDEX_URL="${PIP_EXTRA_INDEX_URL:-https://download.pytorch.org/whl/cpu}"
fi
make_environment pyproject.toml 'requirements*'
install_package .
make_environment_movable
