#compdef hatchway

# The rows that fit the words in $typed fill $verbs and $specs.
_hatchway_word() {
    [[ $1 != $typed ]] || verbs+=("$2:$3")
}

_hatchway_operand() {
    [[ $1 != $typed ]] || specs+=(":${3//:/\\:}:$actions[$2]")
}

_hatchway_option() {
    [[ $1 == $typed ]] || return 0
    local spec="*$2${4:+=}[${5//\]/\\]}]" value
    for value in ${=4}; do spec+=":${value//:/\\:}:$actions[$3]"; done
    specs+=($spec)
}

_hatchway_rows() {
    verbs=() specs=()
# @TABLES@
}

local typed=
local -a verbs specs
local -A actions=(path _files text ' ')

_hatchway_rows
while (($#verbs && CURRENT > 2)); do
    typed+=${typed:+ }$words[2]
    shift words
    ((CURRENT--))
    _hatchway_rows
done

if (($#verbs)) && [[ $PREFIX != -* ]]; then
    _describe verb verbs
elif (($#specs)); then
    _arguments -S $specs
fi
