#!/bin/sh
# Comes before a build command. It has CMake compile through ccache, if that is installed, so that objects outlast a
# build from nothing and a checkout of an older header. Our clone always has one path, so ccache need rewrite none.
: "${object_cache:?}" # our folder for ccache
: "${cpu:?}"          # a hash of the CPU's model and features

# A launcher that the user has chosen stays.
if [ -z "${CMAKE_C_COMPILER_LAUNCHER:-}${CMAKE_CXX_COMPILER_LAUNCHER:-}" ] && command -v ccache >/dev/null; then
    export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache
    # ccache expands variables in this path, once, so a path that has a '$' must come from a variable.
    # shellcheck disable=SC2016
    case $object_cache in *'$'*) export TOKPACE_OBJECTS="$object_cache" && object_cache='${TOKPACE_OBJECTS}' ;; esac
    export CCACHE_DIR="${CCACHE_DIR:-$object_cache}"
    # Most versions of ccache take -march=native for the same option on every CPU.
    export CCACHE_NAMESPACE="tokpace-$cpu"
    # Without the preprocessor, ccache would miss a new header that hides another one.
    export CCACHE_NODIRECT=1
fi
