#!/bin/sh
# Prints the type of the object at a path in a commit, and then its content.
: "${path:?}" "${commit:?}"

top=$(git rev-parse --show-toplevel) || exit

# The work tree may lack the file's folder, as when a change has deleted it, so take the nearest that is there.
folder=$(dirname -- "$path")
within_folder=${path##*/}
while [ ! -d "$folder" ]; do
    within_folder=${folder##*/}/$within_folder
    folder=$(dirname -- "$folder")
done
inner=$(git -C "$folder" rev-parse --show-toplevel)

# If the file is in a submodule that has the commit which $commit pins, it is read from there.
if [ -n "$inner" ] && [ "$inner" != "$top" ] &&
    pinned=$(git rev-parse -q --verify "$commit:${inner#"$top"/}") &&
    git -C "$inner" cat-file -e "$pinned"; then
    cd "$folder" || exit
    commit=$pinned
    path=$within_folder
fi

# git needs a relative path.
case $path in
"$top"/*)
    cd "$top" || exit
    path=${path#"$top"/}
    ;;
/*) exit 1 ;;
esac
printf '%s\n' "$commit:./$path" | git cat-file --batch='%(objecttype)' --follow-symlinks
