#!/bin/sh
# Functions for the scripts that work on our clone. clone.c puts this file before each of them.

# Git must leave nothing running in the background, where it would disturb a measurement.
git() {
    command git -c gc.autoDetach=false -c maintenance.autoDetach=false -c core.fsmonitor=false "$@"
}

# fetch_and_check_out REPOSITORY COMMIT
fetch_and_check_out() {
    git fetch -q --update-shallow --no-recurse-submodules --force --tags -- "$1" "$2" &&
        rm -f "$(git rev-parse --git-path index.lock)" &&
        git checkout -qf --detach "$2"
}

# Prints "COMMIT PATH" for each submodule in the index. 160000 is the file mode that git gives a submodule.
list_submodules() {
    git -c core.quotePath=false ls-files -s | sed -n 's/^160000 \([0-9a-f]*\) 0./\1 /p'
}
