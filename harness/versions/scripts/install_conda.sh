#!/bin/sh
# Installs a package of conda-forge in ./env.
: "${micromamba:?}"
: "${package:?}"   # with its version and build
: "${extras?}"     # further packages, between spaces
: "${downloads:?}" # the folder for micromamba's cache

export CONDA_PKGS_DIRS="$downloads"
# shellcheck disable=SC2086 # Each package must be a word of its own.
"$micromamba" create --yes --prefix "$PWD/env" --override-channels -c conda-forge "$package" $extras
