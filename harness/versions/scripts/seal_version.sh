#!/bin/sh
# The last step in making a version ready. From then on the cache counts the version's folder as complete.
#
# Runs in that folder.
: "${library_list:?}" # the file for the list of folders that hold shared libraries
: "${stamp:?}"        # the file whose presence says that the folder is complete

# The paths that a built program was linked with lead nowhere after the build, so it finds its libraries
# through this list. Python's packages find their own.
find . -name site-packages -prune -o -name 'lib*.so*' -print | sed 's,/[^/]*$,,' | sort -u >"$library_list"

# The stamp holds the folder's size in KiB, and appears in one step.
# A container image that was pulled for this version counts too.
image_kib=0
[ ! -f .tokpace-image ] || read -r _ _ image_kib <.tokpace-image
used=$(du -sk .) || exit
echo $((${used%%[!0-9]*} + image_kib)) >"$stamp.new" && mv "$stamp.new" "$stamp"
