#!/bin/sh
# Makes or updates a bare clone that has a repository's commits and tags, and none of its files.
: "${url:?}"
: "${clone:?}"

if [ -d "$clone" ]; then
    branch=$(git --git-dir="$clone" symbolic-ref HEAD) || exit
    exec git --git-dir="$clone" fetch -q --no-auto-gc --tags --force origin "$branch:$branch"
fi
# The clone gets its name only once it is complete.
partial=$clone.$$
git clone -q --bare --single-branch --filter=tree:0 -- "$url" "$partial" &&
    git --git-dir="$partial" fetch -q --no-auto-gc --tags origin &&
    { [ -d "$clone" ] || mv "$partial" "$clone"; }
status=$?
rm -rf "$partial"
exit $status
