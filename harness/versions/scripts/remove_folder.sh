#!/bin/sh
# Removes a folder of the cache, with all that it holds.
: "${folder:?}"
: "${stamp:?}" # the file whose presence says that a version's folder is complete

# The stamp goes first, so that a half-removed folder is never used.
rm -f "$folder/$stamp"
# A container image that was pulled for this version goes with it.
if [ -f "$folder/.tokpace-image" ] && read -r tool image _ <"$folder/.tokpace-image"; then
    case $tool in docker | podman) "$tool" rmi -- "$image" ;; esac
fi
# Some package managers make their folders read-only.
rm -rf "$folder" || { chmod -R u+w "$folder" && rm -rf "$folder"; }
