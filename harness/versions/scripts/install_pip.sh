#!/bin/sh
# Installs a Python package in a virtual environment, ./env.
: "${package:?}"   # with its version, or the address of a wheel
: "${extras?}"     # further arguments for pip, between spaces
: "${downloads:?}" # the folder for pip's cache

python3 -m venv env || exit
# shellcheck disable=SC2086 # Each argument must be a word of its own.
env/bin/python3 -m pip install --disable-pip-version-check --cache-dir "$downloads" "$package" $extras
