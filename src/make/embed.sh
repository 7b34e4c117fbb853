#!/bin/sh
# Prints a C file that holds the given files, for src/base/embedded.h.
set -eu

echo '#include "base/embedded.h"'
echo 'const EmbeddedFile EMBEDDED_FILES[] = {'
for path in "$@"; do
  echo "{\"$path\", \"\""
  od -An -v -to1 "$path" | sed 's/ /\\/g; s/.*/"&"/'
  echo '},'
done
echo '{0, 0}};'
