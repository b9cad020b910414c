#!/bin/sh
# Ends a child's process groups if tokpace dies, however it dies. It reads the groups' ids from a pipe that only
# tokpace holds open, so the loop ends when tokpace does.
groups=
while read -r group; do
    groups="$groups $group"
done

# Sends a signal to every group. It fails if none of them is left.
send() {
    sent=false
    for group in $groups; do
        kill -s "$1" -- "-$group" && sent=true
    done
    $sent
}

# Half a second lets git remove its lock files, and make its half-written targets. A frozen process must be
# continued before it can act on SIGTERM.
send TERM
send CONT
for nap in 0.01 0.02 0.03 0.04 0.1 0.1 0.1 0.1; do
    send 0 || break
    sleep "$nap" || break
done
send KILL
