#!/bin/sh
# shellcheck disable=SC2015 # a refusal is for any step before it that fails
# Ridge's programs and their libraries. They are unpacked into a folder in the current one, once.
#
#   sh FILE [OPTIONS]            runs 'ridge survey', which tests and measures this machine
#   sh FILE PROGRAM [ARGUMENTS]  runs ridge, ridge-kernels, ridge-networks or ridge-kernel-tests
#
# A tar file follows this script. It holds xz, which a machine may lack, and what that decompresses.
name=ridge-bundle-@hash@
started=$(date +%s)

refuse() {
  printf 'error: %s\n' "$1" >&2
  exit 2
}

tar_file() { tail -n "+@tar_line@" <"$0"; }

unpack() {
  [ "$(uname -s) $(uname -m)" = "Linux @architecture@" ] ||
    refuse "this bundle is for Linux on @architecture@, and this machine runs $(uname -s) on $(uname -m)"
  [ $(($(tar_file | wc -c))) = "@bytes@" ] || refuse "'$0' is not whole; copy it again, as a binary file"
  part=$(mktemp -d "./$name.partXXXXXX" 2>/dev/null) ||
    refuse "cannot unpack into '$PWD'; start it in a folder that you can write"
  trap 'rm -rf "$part"' EXIT
  trap 'exit 2' HUP INT TERM
  tar_file | tar xmf - -C "$part" && chmod +x "$part"/xz/* || refuse "cannot unpack '$0' into '$PWD'"
  for loader in "$part"/xz/ld-linux*; do :; done
  [ -x "$loader" ] || refuse "programs may not run from '$PWD'; start it in another folder"
  mkdir "$part/$name" &&
    { "$loader" --library-path "$part/xz" "$part/xz/xz" -dc "$part/files.tar.xz" && : >"$part/whole"; } |
    tar xmf - -C "$part/$name" && [ -f "$part/whole" ] && chmod +x "$part/$name"/bin/* "$part/$name"/lib/c/ld-linux* ||
    refuse "cannot unpack '$0' into '$PWD': the file is damaged, or the disk is full"
  mv "$part/$name" . 2>/dev/null || [ -d "$name" ] || refuse "cannot make the folder '$name'"
  printf "note: the programs are in '%s/bin'\n" "$name" >&2
}

[ -d "$name" ] || (unpack) || exit
if [ -f "$name/bin/${1-}.bin" ]; then
  program=$1
  shift
  exec "./$name/bin/$program" "$@"
fi
exec "./$name/bin/ridge" survey --spent=$(($(date +%s) - started)) "$@"
