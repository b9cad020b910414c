#!/bin/sh
# Removes the files that an earlier build left as artifacts, so that they cannot pass for the next build's
# work. Making them again costs at most a link step. This runs before the checkout, which restores any that
# are tracked.
#
# Runs at the top of our clone.
: "${prefix:?}"   # the project's folder within the repository
: "${artifacts?}" # shell patterns, relative to that folder; may be empty

cd "./$prefix" 2>/dev/null || exit 0
eval "set -- $artifacts"
for artifact; do
    case $artifact in
    /* | ../*) ;; # outside the project's folder, so not ours to remove
    *) [ -d "$artifact" ] || rm -f -- "$artifact" ;;
    esac
done
