#!/bin/sh
# Saves the work tree's uncommitted changes in $snapshots/HASH, and prints HASH. For a clean tree it prints
# nothing. The work tree is only read. check_out_pins.sh applies a snapshot.
#
# A snapshot's folder holds:
#   patch     the changes to tracked files
#   new       the names of the untracked files, each ending in NUL
#   new.tar   those files
#   inner     a line "NUMBER COMMIT PATH" for each submodule, whose own snapshot is in the folder NUMBER
#   changed   an empty file, at the top only, which shows that something differs from HEAD
#
# Runs in the project's folder, after git_functions.sh.
: "${source:?}"    # the top of the user's repository
: "${snapshots:?}" # the folder of saved snapshots
: "${artifacts?}"  # shell patterns, relative to the project's folder; may be empty
set -e
export GIT_OPTIONAL_LOCKS=0

# Lists the untracked files that git does not ignore. An earlier build in the work tree must not pass for the
# work of our own build, so the artifacts are left out. So is an artifact's top folder, if nothing in it is
# tracked. tokpace.ini is read from the work tree, so it alone must not make a new version.
list_new_files() (
    set -f # the patterns are for git to match
    set -- ':!*.o' ':!*CMakeCache.txt' ':!*.tokpace/*' ":!${prefix}tokpace.ini"
    for artifact in $artifacts; do
        case $artifact in /* | ../*) continue ;; esac
        artifact=${artifact#./}
        top_folder=${artifact%%/*}
        [ -n "$(git ls-files -- "$prefix$top_folder")" ] || artifact=$top_folder
        set -- "$@" ":!$prefix$artifact"
    done
    git ls-files -oz --exclude-standard -- . "$@"
)

# save WORK_TREE SNAPSHOT_FOLDER
save() (
    cd "$1"
    mkdir -p "$2"
    list_new_files >"$2/new"
    git diff-index -p --binary --no-ext-diff --ignore-submodules HEAD -- >"$2/patch"
    # Without times or owners, the same files give the same hash.
    tar --null --exclude=.git --sort=name --mtime=@0 --owner=0 --group=0 -T "$2/new" -cf "$2/new.tar"
    if [ -s "$2/patch" ] || [ -s "$2/new" ]; then
        : >"$unnamed/changed"
    fi
    number=0
    list_submodules | while read -r _ path; do
        [ -e "$path/.git" ] || continue
        number=$((number + 1))
        head=$(git -C "$path" rev-parse HEAD)
        printf '%s\n' "$number $head $path" >>"$2/inner"
        [ "$head" = "$(git rev-parse "HEAD:$path")" ] || : >"$unnamed/changed"
        artifacts='' save "$1/$path" "$2/$number" </dev/null
    done
)

prefix=$(git rev-parse --show-prefix)
unnamed=$snapshots/new # until its hash is known
rm -rf "$unnamed"
mkdir -p "$unnamed"

# Old snapshots are those of earlier commands, which have ended, since this command holds the cache's lock.
find "$snapshots" -mindepth 1 -maxdepth 1 -mmin +30 -exec rm -rf {} +

save "$source" "$unnamed"
[ -e "$unnamed/changed" ] || exit 0

cd "$unnamed"
hash=$(find . -type f | sort | xargs sha256sum | sha256sum | cut -c 1-32)
rm -rf "${snapshots:?}/$hash"
mv "$unnamed" "$snapshots/$hash"
echo "$hash"
