#!/bin/sh
# Pulls an image, and writes the scripts in env/bin that run and stop it.
: "${tool:?}" # docker or podman
: "${image:?}"
: "${programs:?}" # the first of these names is given to the script that runs the image
: "${runner:?}"   # that script's text

# An image that the user already had is theirs. Any other counts towards the cache's size, and leaves with
# this folder; see seal_version.sh and remove_folder.sh.
if ! "$tool" image inspect "$image" >/dev/null 2>&1; then
    "$tool" pull "$image" || exit
    bytes=$("$tool" image inspect --format '{{.Size}}' "$image") || exit
    echo "$tool $image $((bytes / 1024))" >.tokpace-image
fi
mkdir -p env/bin || exit
printf '%s' "$runner" >"env/bin/${programs%% *}"
# shellcheck disable=SC2016 # The variable is for the script that is written.
printf '#!/bin/sh\nexec %s rm --force "$TOKPACE_CONTAINER"\n' "$tool" >env/bin/stop
chmod +x env/bin/*
