#!/bin/sh
# Kills every process that a child has started, even one that has left its process group.
: "${tag:?}"   # the name of a variable in those processes' environment
: "${limit:?}" # the value of a resource limit that they inherit, even if they clear their environment

# A process may fork between being listed and being killed, so this goes on until two passes find no new one.
killed=' '
quiet_passes=0
while [ "$quiet_passes" -lt 2 ]; do
    quiet_passes=$((quiet_passes + 1))
    # shellcheck disable=SC2013 # Paths in /proc have no spaces.
    for file in $(grep -lsF -e "$tag" -e " $limit " /proc/[0-9]*/limits /proc/[0-9]*/environ); do
        pid=${file#/proc/}
        pid=${pid%/*}
        case $killed in *" $pid "*) continue ;; esac
        kill -s KILL -- "-$pid" "$pid"
        killed="$killed$pid "
        quiet_passes=0
    done
done
