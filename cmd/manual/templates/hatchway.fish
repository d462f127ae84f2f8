# Completion of hatchway for fish.

# Whether the words after the command's name are exactly these; or, for the second, start so.
function _hatchway_is
    set -l words (commandline -opc)
    test "$words[2..]" = "$argv"
end

function _hatchway_starts
    set -l words (commandline -opc)
    _hatchway_is $argv; or string match -q -- "$argv *" "$words[2..]"
end

function _hatchway_word -a typed word summary
    complete -c hatchway -n "_hatchway_is $typed" -a $word -d $summary
end

function _hatchway_operand -a typed kind
    test $kind != path; or complete -c hatchway -n "_hatchway_starts $typed" -F
end

function _hatchway_option -a typed name kind placeholder help
    set -l value
    test $kind = path; and set value -rF
    test $kind = text; and set value -x
    complete -c hatchway -n "_hatchway_starts $typed" -l (string sub -s 3 -- $name) $value -d $help
end

complete -c hatchway -f
# @TABLES@
functions -e _hatchway_word _hatchway_operand _hatchway_option
