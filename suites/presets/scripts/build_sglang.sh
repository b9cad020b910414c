#!/bin/sh
# Builds SGLang into a virtual environment in out/. Its Python package pins a published wheel of its kernels, so
# that wheel is then replaced with one that is built from this revision.
set -e
# shellcheck source=/dev/null
. "$TOKPACE_SCRIPTS"/functions.sh

kernels=python/sglang/kernels/aot
[ -e $kernels/pyproject.toml ] || kernels=sgl-kernel
if ! use_cuda; then
    echo "The preset builds SGLang only for an NVIDIA GPU. Give this target a build command of your own." >&2
    exit 2
fi

make_environment python/pyproject.toml
install_package ./python

renew out/kernels $kernels
set -- out/kernels/*.whl
if [ ! -e "$1" ]; then
    python3 -m pip install scikit-build-core cmake ninja
    CMAKE_POLICY_VERSION_MINIMUM=3.5 python3 -m pip wheel --verbose --no-build-isolation --no-deps \
        --config-settings build-dir="$PWD/build/kernels" --wheel-dir out/kernels ./$kernels
fi
python3 -m pip install --force-reinstall --no-deps out/kernels/*.whl
make_environment_movable
