#!/bin/sh
# Runs an image's program with this script's arguments, as if it were installed: on the host's network, and
# with the model, the project's .tokpace and the temporary folder at their usual paths.
: "${tool:?}" # docker or podman
: "${image:?}"
: "${entrypoint:?}"
: "${variables?}" # how the names of the variables that are passed on begin, or NAME=VALUE, between spaces
: "${gpu_options?}"

# A second command, such as a target's setup, runs beside the server.
if "$tool" container inspect "$TOKPACE_CONTAINER" >/dev/null 2>&1; then
    exec "$tool" exec "$TOKPACE_CONTAINER" "$entrypoint" "$@"
fi

set -- --entrypoint "$entrypoint" "$image" "$@"
for start in $variables; do
    case $start in *=*) set -- --env "$start" "$@" && continue ;; esac
    for name in $(env | sed -n "s/^\(${start}[A-Za-z0-9_]*\)=.*/\1/p"); do
        set -- --env "$name" "$@"
    done
done
# The files in a folder of the hub's cache are links to files two folders up.
model=$TOKPACE_MODEL
[ -d "$model" ] && model=${model%/snapshots/*}
state=$TOKPACE_PROJECT/.tokpace
temporary=${TMPDIR:-/tmp}
mkdir -p "$state"
# Docker would leave root's files in the project. Podman's root is the user already.
[ "$tool" = docker ] && set -- --user "$(id -u):$(id -g)" --env "USER=$(id -un)" "$@"
# shellcheck disable=SC2086 # Each option must be a word of its own.
exec "$tool" run --rm --name "$TOKPACE_CONTAINER" --network host --ipc host $gpu_options --env "HOME=$state" \
    --volume "$model:$model:ro" --volume "$state:$state" --volume "$temporary:$temporary" "$@"
