#!/bin/sh
# Puts our clone at a commit, and makes the clone if the folder is empty. check_out_pins.sh does the
# submodules.
#
# Runs at the top of our clone, after git_functions.sh.
: "${source:?}" # the user's repository
: "${commit:?}"

git init -q . || exit 1

# Submodules with relative URLs need the user's origin. A CI job's token may be in that URL, and builds can
# read this clone, so any credentials are cut out.
url=$(git -C "$source" config remote.origin.url | sed -E 's,^(https?://)[^/]*@,\1,')
git config remote.origin.url "${url:-$source}"

old_submodules=$(list_submodules)
fetch_and_check_out "$source" "$commit" || exit 1

# A checkout leaves behind the folder of a submodule that the new commit does not have.
printf '%s\n' "$old_submodules" | while read -r _ path; do
    if [ -n "$path" ] && [ -z "$(git --literal-pathspecs ls-files -- "$path")" ]; then
        rm -rf "./$path"
    fi
done
