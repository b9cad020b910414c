#!/bin/sh
# Puts Homebrew's GNU tools first in the path, and fails if they are not installed.
for brew in /usr/local /opt/homebrew ${HOMEBREW_PREFIX:+"$HOMEBREW_PREFIX"}; do
    PATH=$brew/opt/coreutils/libexec/gnubin:$brew/opt/gnu-tar/libexec/gnubin:$PATH
done
for tool in cp tar; do
    if ! "$tool" --version 2>/dev/null | grep -q GNU; then
        echo "this needs GNU's $tool: brew install coreutils gnu-tar" >&2
        exit 1
    fi
done
