#compdef ridge ridge-kernels ridge-networks ml_benchmark
local -a command=($words[1])
if [[ $words[1]:t == ridge ]]; then
  if ((CURRENT == 2)); then
    compadd -- $($command --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\) .*/\1/p')
    return
  fi
  command+=($words[2])
fi
if [[ $PREFIX == -* ]] && ! compset -P '*='; then
  compadd -- $($command --help 2>/dev/null | grep -oE '^  (-.,)?--[a-z_0-9-]+' | grep -oE -- '--.*')
else
  _files
fi
