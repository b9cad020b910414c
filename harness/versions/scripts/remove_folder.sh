#!/bin/sh
# Removes a folder of the cache, with all that it holds.
: "${folder:?}"
: "${stamp:?}" # the file whose presence says that a version's folder is complete

# The stamp goes first, so that a half-removed folder is never used.
rm -f "$folder/$stamp"
# Some package managers make their folders read-only.
rm -rf "$folder" || { chmod -R u+w "$folder" && rm -rf "$folder"; }
