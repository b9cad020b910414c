#!/bin/sh
# pin_ollama.sh COMMIT
# Makes Ollama's source tree use that commit of llama.cpp.
set -e
commit=${1:?}

# Versions before 0.30 carry a patched copy of it.
[ -e LLAMA_CPP_VERSION ] || exec make -f Makefile.sync FETCH_HEAD="$commit" clean apply-patches sync

echo "$commit" >LLAMA_CPP_VERSION
# Ollama's clone of it is shallow, and so has only the commits that a branch or a tag names.
for file in cmake/local.cmake llama/server/CMakeLists.txt; do
    [ -e "$file" ] || continue
    sed "s|GIT_SHALLOW TRUE|& GIT_CONFIG remote.origin.fetch=+$commit:refs/pinned|" "$file" >"$file.pinned"
    mv "$file.pinned" "$file"
done
