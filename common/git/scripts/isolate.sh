#!/bin/sh
# The start of every script that runs git.

# A hook or `git bisect run` sets variables that would point git at another repository.
# shellcheck disable=SC2046 # Each name must be a word of its own.
unset $(git rev-parse --local-env-vars)
# A background process that prompts on the terminal is stopped, and never continued.
export GIT_TERMINAL_PROMPT=0 SSH_ASKPASS_REQUIRE=force SSH_ASKPASS="${SSH_ASKPASS:-false}"
