# Completion of tokpace and tokpace-engine, for bash. It asks the program's own `complete` command what to offer.
# shellcheck shell=bash

_tokpace() {
    # The line is split here, because bash also splits COMP_WORDS at '=', ':' and '@', which occur in targets, models
    # and cases. The added `end` keeps an empty last word from being lost.
    local words line files='' end=x
    # shellcheck disable=SC2162  # a backslash must keep a space within its word
    read -a words <<<"${COMP_LINE:0:COMP_POINT}$end"
    local last=$((${#words[@]} - 1))
    words[last]=${words[last]%"$end"}
    # Bash replaces only $2, the part after the last of those characters.
    local kept=${words[last]%"$2"}
    COMPREPLY=()
    while IFS= read -r line; do
        line=${line%%$'\t'*}
        if [[ $line == :files ]]; then files=yes; else COMPREPLY+=("${line#"$kept"}"); fi
    done < <("${1/#\~\//$HOME/}" complete -- "${words[@]:1}" 2>/dev/null)
    [[ $files ]] || return 0
    if ((${#COMPREPLY[@]})); then
        compopt -o filenames 2>/dev/null
        while IFS= read -r line; do COMPREPLY+=("$line"); done < <(compgen -f -- "$2")
    else
        compopt -o default 2>/dev/null
    fi
}

complete -F _tokpace tokpace tokpace-engine
