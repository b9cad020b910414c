#!/bin/sh
# Runs the command that pins a dependency. The files that it adds go into git's index, so that the next checkout
# removes them. A build that compiles a whole folder, as Go does, would otherwise put them into later versions.
#
# Runs in the project's folder in our clone.
: "${pin:?}" # the command

before=$(git rev-parse --absolute-git-dir)/untracked-before-pin
git ls-files --others --exclude-standard :/ >"$before" || exit 1
sh -c "$pin"
status=$?
git ls-files --others --exclude-standard :/ | grep -vxFf "$before" | git update-index --add --stdin || exit 1
exit $status
