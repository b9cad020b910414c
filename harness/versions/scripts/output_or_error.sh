#!/bin/sh
# Prints a command's standard output if it succeeds, and ends with its standard error if it fails.
: "${command:?}"

{ errors=$(sh -c "$command" 2>&1 >&3); } 3>&1 && exit
printf '\n%s\n' "$errors"
exit 1
