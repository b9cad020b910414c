# Completion of tokpace and tokpace-engine, for fish. It asks the program's own `complete` command what to offer.

function __tokpace_answers
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    command -q -- $program; or test -x $program; or return
    command $program complete -- $words[2..-1] "$last" 2>/dev/null
end

# This file is installed under both names, so it may be read twice.
for program in tokpace tokpace-engine
    complete -c $program -e
    complete -c $program -f -a '(__tokpace_answers | string match -v -- :files)'
    complete -c $program -F -n 'contains -- :files (__tokpace_answers)'
end
