#!/bin/sh
# Functions for the presets' builds, which run at the top of the engine's source tree.

export CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}"

# Succeeds if the build must use CUDA, and then nvcc is on the PATH. A machine that has a GPU and no nvcc ends the
# script, since a build for the CPU would let every change to the GPU's code pass unmeasured.
use_cuda() {
    case ${TOKPACE_GPU:-auto} in
    off) return 1 ;;
    cuda) ;;
    auto) nvidia-smi -L 2>/dev/null | grep -q '^GPU ' || return 1 ;;
    *) echo "TOKPACE_GPU must be auto, cuda or off, and not '$TOKPACE_GPU'." >&2 && exit 2 ;;
    esac
    command -v nvcc >/dev/null || PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
    command -v nvcc >/dev/null && return
    echo "A build for this machine's NVIDIA GPU needs nvcc. Install the CUDA toolkit, or set TOKPACE_GPU=off to" \
        "measure the CPU." >&2
    exit 2
}

# checksum_of PATHSPEC...
# Prints a checksum of those source files as they are now. Outside git it prints a new one each time.
checksum_of() {
    if git rev-parse --git-dir >/dev/null 2>&1; then
        git ls-files -z --cached --others --exclude-standard -- "$@" | xargs -0 cksum /dev/null 2>/dev/null
    else
        echo "$$ $(date)"
    fi | cksum | cut -d ' ' -f 1
}

# renew FOLDER PATHSPEC...
# Removes a folder that was made from those source files, if they have changed since. It is for the steps that a
# project's own build takes only once. The note is kept in out/.
renew() {
    folder=$1 note=out/made-from/$(echo "$1" | tr / -)
    shift
    checksum=$(checksum_of "$@")
    [ "$(cat "$note" 2>/dev/null)" = "$checksum" ] || rm -rf "./$folder"
    mkdir -p out/made-from
    echo "$checksum" >"$note"
}

# make_environment PATHSPEC...
# Makes a virtual environment in out/. It is kept, with all that it has installed, until those files change.
make_environment() {
    renew out "$@"
    [ -e out/bin/pip ] || python3 -m venv out
    PATH=$PWD/out/bin:$PATH
}

# install_package FOLDER[EXTRAS]
install_package() {
    # setuptools would pack the files that an older revision left here.
    rm -rf "${1%%\[*}"/build/lib "${1%%\[*}"/build/lib.*
    python3 -m pip install --verbose "$1"
}

# The environment runs from another folder, with its bin/ first on the PATH, so its scripts must not name this one.
make_environment_movable() {
    python3 -c '
import pathlib, sys
for path in pathlib.Path("out/bin").iterdir():
    text = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
    # After "#!/bin/sh", pip names the interpreter on the second line.
    lines = text.split(b"\n", 3 if text.startswith(b"#!/bin/sh\n" + b"\x27" * 3) else 1)
    if text.startswith(b"#!") and sys.prefix.encode() in b"".join(lines[:-1]):
        path.write_bytes(b"#!/usr/bin/env python3\n" + lines[-1])'
}
