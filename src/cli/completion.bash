# Bash completion for fntune. It takes every word from the program's own help.

# An option's values are its argument, as in `cold|warm`, or start its meaning, as in `auto, cuda or emulator`.
_fntune_values() {
  sed -nE "s/^  $1 ([a-z]+(\|[a-z]+)+) .*/\1/p; s/^  $1 [A-Z]+ +(([a-zN:]+, )+[a-z]+) or ([a-z]+).*/\1 \3/p" |
    sed 's/[a-z]*:N//; s/[|,]/ /g'
}

_fntune() {
  local program=${1/#\~/$HOME} current=$2 before=${3/#-o/--output} command="" word help usage words=""
  COMPREPLY=()
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word =~ ^[a-z]+$ && $word != help ]] && "$program" "$word" --help &>/dev/null && command=$word && break
  done
  help=$("$program" ${command:+"$command"} --help 2>/dev/null) || return
  usage=${help%%$'\n'*}
  if [[ $before =~ ^--[a-z-]+$ ]] && grep -q -- "^  $before [^ ]" <<<"$help"; then
    words=$(_fntune_values "$before" <<<"$help")
  elif [[ $current == -* ]]; then
    words=$(sed -nE 's/^  (--[a-z-]+).*/\1/p' <<<"$help")
    words=${words:---help --version}
  elif [[ -z $command ]]; then
    words=$(sed -nE 's/^  ([a-z]+) +[A-Z].*/\1/p' <<<"$help")
  elif [[ $before == "$command" && $usage == *" $command ("[a-z]* ]]; then
    words=$(grep -oE '(\(|\| )[a-z]+' <<<"$usage" | tr -d '(|')
  elif [[ $usage == *OP* ]]; then
    words=$("$program" --help | sed -n '/^OP /,/^$/{/^ /p}')
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -o plusdirs -f -X '!*.json' -- "$current")
  fi
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _fntune fntune
