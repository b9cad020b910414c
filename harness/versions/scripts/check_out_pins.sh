#!/bin/sh
# Checks out the submodules of the commit that our clone is at, and then applies the version's pins.
#
# Runs at the top of our clone, after git_functions.sh. Each pin is three arguments:
#   submodule PATH COMMIT    puts a submodule at another commit
#   uncommitted PATH HASH    applies the changes that save_snapshot.sh saved under that hash; PATH is not used
: "${source:?}"    # the user's repository
: "${snapshots:?}" # the folder of saved snapshots

# update_submodules USERS_COPY
# A submodule comes from the user's own copy if that has the commit, which needs no network and finds commits
# that are not pushed yet. The commands in the loop read /dev/null, or they could swallow the rest of the
# list.
update_submodules() (
    [ -f .gitmodules ] || exit 0
    list_submodules | while read -r wanted path; do
        git submodule -q init -- "$path" || continue
        if [ -e "$1/$path/.git" ] && git -C "$1/$path" cat-file -e "$wanted" 2>/dev/null; then
            [ -e "$path/.git" ] || git init -q "./$path"
            git submodule -q sync -- "$path"
            (cd "./$path" && fetch_and_check_out "$1/$path" "$wanted") </dev/null || exit
        else
            git submodule -q sync -- "$path"
            git -c protocol.file.allow=always submodule -q update --force -- "$path" </dev/null || exit
        fi
        (cd "./$path" && update_submodules "$1/$path") </dev/null || exit
    done
)

# pin_submodule PATH COMMIT
# The commit may be in our clone already, or in the user's copy, or only at the submodule's origin.
pin_submodule() (
    cd "./$1" || exit
    git checkout -qf --detach "$2" ||
        fetch_and_check_out "$source/$1" "$2" ||
        fetch_and_check_out origin "$2" ||
        exit
    update_submodules "$source/$1"
)

# backdate_programs LIST
# Gives an old date to each compiled program among the files in LIST, whose names end in NUL. A build tool
# would otherwise take a program that was just copied for up to date.
backdate_programs() {
    # shellcheck disable=SC2016 # the inner shell expands $file
    xargs -0r sh -c '
        for file; do
            if [ -f "$file" ] && [ -x "$file" ] && [ "$(head -c 4 "./$file" | tail -c 3)" = ELF ]; then
                touch -t 198001010000 "./$file"
            fi
        done' - <"$1"
}

# apply_snapshot USERS_COPY SNAPSHOT_FOLDER
# Every change is staged, so that the next checkout removes it.
apply_snapshot() (
    tar -xmf "$2/new.tar" || exit
    backdate_programs "$2/new"
    if [ -s "$2/new" ]; then
        git --literal-pathspecs add -f --pathspec-file-nul --pathspec-from-file="$2/new" || exit
    fi
    if [ -s "$2/patch" ]; then
        git apply --index --whitespace=nowarn "$2/patch" || exit
    fi
    [ -e "$2/inner" ] || exit 0
    while read -r number head path; do
        [ -e "$path/.git" ] || git init -q "./$path"
        git update-index --add --cacheinfo "160000,$head,$path"
        (cd "./$path" && fetch_and_check_out "$1/$path" "$head" && apply_snapshot "$1/$path" "$2/$number") \
            </dev/null || exit
    done <"$2/inner"
)

update_submodules "$source" || exit 1
while [ $# -gt 0 ]; do
    case $1 in
    submodule) pin_submodule "$2" "$3" || exit 1 ;;
    uncommitted) apply_snapshot "$source" "$snapshots/$3" || exit 1 ;;
    esac
    shift 3
done
