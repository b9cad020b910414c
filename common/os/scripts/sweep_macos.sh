#!/bin/sh
# Kills every process that a child has started, even one that has left its process group.
: "${tag:?}" # the name of a variable in those processes' environment

# This repeats because a process may fork between being listed and being killed. The "=" is added to the tag
# only inside awk, so that the script does not find itself.
for _ in 1 2 3; do
    for pid in $(ps -axwwE -o pid= -o command= | awk -v tag="$tag" 'index($0, tag "=") { print $1 }'); do
        kill -s KILL -- "-$pid" "$pid"
    done
done
