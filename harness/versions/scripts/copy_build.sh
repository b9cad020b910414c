#!/bin/sh
# Copies a finished build to the version's folder in the cache, and ends in that folder. It copies the tracked
# files and the artifacts, or everything if there is no list of artifacts.
#
# Runs at the top of our clone.
: "${folder:?}"   # the version's folder, which is replaced
: "${prefix:?}"   # the project's folder within the repository
: "${artifacts?}" # shell patterns, relative to the project's folder; may be empty
set -e

rm -rf "$folder"
mkdir -p "$folder/$prefix"
if [ -n "$artifacts" ]; then
    # A build may have deleted a tracked file, which is no error.
    git ls-files -z --recurse-submodules | tar --null --ignore-failed-read -T - -cf "$folder/.tar"
    tar -xf "$folder/.tar" -C "$folder"
    rm "$folder/.tar"
    cd "./$prefix"
    eval "set -- $artifacts"
    cp -a --remove-destination --parents -t "$folder/$prefix" -- "$@"
else
    find . -mindepth 1 -maxdepth 1 ! -name .git -exec cp -a --reflink=auto -t "$folder" {} +
fi
cd "$folder"
