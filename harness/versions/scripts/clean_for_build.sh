#!/bin/sh
# Removes what earlier builds left that an incremental build would wrongly reuse.
#
# Runs at the top of our clone, after git_functions.sh. The folder above keeps two notes on the last build:
# `recipe`, which clone.c writes when a build has run to its end, and `lists`, a checksum of the CMake files.
: "${recipe?}" # a hash of all that decides a build besides its sources; empty to start from nothing

# A build tool does not notice that its command or its environment has changed.
if [ -z "$recipe" ] || [ "$(cat ../recipe 2>/dev/null)" != "$recipe" ]; then
    git clean -qffdx || exit 1
    git submodule -q foreach --recursive git clean -qffdx || exit 1
fi
rm -f ../recipe

# CMake keeps the cached value of an option even after the option's default has changed.
lists=$(git ls-files -s --recurse-submodules '*CMakeLists.txt' '*.cmake' | cksum)
if [ "$(cat ../lists 2>/dev/null)" != "$lists" ]; then
    find . -name CMakeCache.txt -exec rm -f {} +
fi
echo "$lists" >../lists
