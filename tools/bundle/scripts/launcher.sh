#!/bin/sh
# Starts the program of this name with the bundle's libraries.
#
# A GPU's driver is the machine's own, and needs C and C++ libraries at least as new as the machine's. So the program
# gets the machine's wherever it can run on them, and the bundle's only in the place of older ones. The path is an
# option of the loader, and not a variable, so that no other program inherits it.
program=$(readlink -f -- "$0").bin
for bundled_loader in "${program%/bin/*}"/lib/c/ld-linux*; do :; done
system_loader=/lib64/${bundled_loader##*/}
[ -x "$system_loader" ] || system_loader=/lib/${bundled_loader##*/}
# shellcheck disable=SC2016 # the loader expands it, so a folder's name may have a colon
lib='$ORIGIN/../lib'

starts_with() {
  loader=$1
  libraries=$2${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  "$loader" --library-path "$libraries" "$program" --help
} </dev/null >/dev/null 2>&1

starts_with "$system_loader" "$lib" ||
  starts_with "$system_loader" "$lib:$lib/c++" ||
  starts_with "$bundled_loader" "$lib:$lib/c" ||
  starts_with "$bundled_loader" "$lib:$lib/c:$lib/c++"
exec "$loader" --library-path "$libraries" "$program" "$@"
