#!/bin/sh
# Prints the size in KiB of each folder, with its container image, on a line of its own. A file that several of
# them link to counts only for the first.
#
# Runs in the folder above them.
: "${names:?}" # the folders, between spaces

set -f
# shellcheck disable=SC2086 # Each name must be a word of its own.
sizes=$(du -sk -- $names) || exit
echo "$sizes" | while read -r used name; do
    image_kib=0
    [ ! -f "$name/.tokpace-image" ] || read -r _ _ image_kib <"$name/.tokpace-image"
    echo $((used + image_kib))
done
