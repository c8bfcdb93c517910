# shellcheck shell=bash
# Completion for all of Ridge's programs. It asks them, and so is never out of date.
_ridge() {
  local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} command=("$1") ridge=ridge choices
  [[ $1 == */* ]] && ridge=${1%/*}/ridge
  [[ $word == = ]] && word=
  [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
  [[ ${1##*/} == ridge ]] && ((COMP_CWORD > 1)) && command+=("${COMP_WORDS[1]}")

  if [[ $word == -* ]]; then
    choices=$("${command[@]}" --help 2>/dev/null | grep -oE '^  (-.,)?--[a-z_0-9-]+' | grep -oE -- '--.*')
  elif [[ ${1##*/} == ridge ]] && ((COMP_CWORD == 1)); then
    choices=$("$1" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\) .*/\1/p')
  else
    case $option in
      --engine | install) choices=$("$ridge" engines | awk 'NR > 1 { print $1 }') ;;
      --model | inspect | run | tune | profile | compile)
        mapfile -t COMPREPLY < <(compgen -f -W "$("$ridge" models | awk 'NR > 1 { print $1 }')" -- "$word")
        return
        ;;
      --precision) choices='f32 f16 bf16 int8' ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o default -o filenames -F _ridge ridge ridge-kernels ridge-networks ml_benchmark
