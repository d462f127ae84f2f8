# shellcheck shell=bash
# Completion of hatchway for bash. It does not need the bash-completion package.

# Each key starts with the words typed so far, so that none is empty.
declare -gA _hatchway_words=() _hatchway_options=() _hatchway_kinds=()

_hatchway_word() {
    _hatchway_words[hatchway${1:+ $1}]+=" $2"
}

_hatchway_operand() {
    _hatchway_kinds[hatchway $1]=$2
}

_hatchway_option() {
    _hatchway_options[hatchway${1:+ $1}]+=" $2"
    _hatchway_kinds[hatchway${1:+ $1} $2]=$3
}

# @TABLES@
unset -f _hatchway_word _hatchway_operand _hatchway_option

_hatchway() {
    local typed=hatchway at=1 current=$2 previous=$3 kind
    COMPREPLY=()
    while ((at < COMP_CWORD)) && [[ ${_hatchway_words[$typed]-} ]]; do
        typed+=" ${COMP_WORDS[at++]}"
    done

    # Readline cuts --config=FILE into three words.
    if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
    kind=${_hatchway_kinds[$typed $previous]-none}
    if [[ $kind == none && $current == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "${_hatchway_options[$typed]-}" -- "$current")
    elif [[ ${_hatchway_words[$typed]-} ]]; then
        mapfile -t COMPREPLY < <(compgen -W "${_hatchway_words[$typed]}" -- "$current")
    elif [[ $kind == path || $kind == none && ${_hatchway_kinds[$typed]-} == path ]]; then
        compopt -o default
    fi
}

complete -F _hatchway hatchway
