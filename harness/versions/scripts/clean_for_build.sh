#!/bin/sh
# Removes what earlier builds left that an incremental build would wrongly reuse.
#
# Runs at the top of our clone, after git_functions.sh. The folder above keeps notes on the last build:
# `recipe`, which clone.c writes when a build has run to its end; `lists`, a checksum of the CMake files; and
# `headers`, the paths of the headers.
: "${recipe?}" # a hash of all that decides a build besides its sources; empty to start from nothing

# Build tools compare dates, so objects that were made by a clock that was ahead would pass for newer than any change.
touch ../now
if [ -n "$(find ../recipe -newer ../now 2>/dev/null)" ]; then
    recipe=
fi

# They do not notice either that a new header hides one of the same name further along the include path.
git ls-files --recurse-submodules '*.h' '*.hh' '*.hpp' '*.cuh' '*.inc' >../headers.new
if [ -e ../headers ] && awk -F/ '
    FILENAME == ARGV[1] { known[$0] = 1; next }
    { if ($0 in known) old[$NF] = 1; else added[$NF] = 1 }
    END { for (name in added) if (name in old) exit 0; exit 1 }' ../headers ../headers.new; then
    recipe=
fi
mv ../headers.new ../headers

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
