#!/bin/sh
# Prints a C file that holds the given files, for src/base/embedded.h. NAME=PATH gives a file another name.
set -eu

echo '#include "base/embedded.h"'
echo 'const EmbeddedFile EMBEDDED_FILES[] = {'
for file in "$@"; do
  path=${file#*=}
  echo "{\"${file%%=*}\", \"\""
  od -An -v -to1 "$path" | sed 's/ /\\/g; s/.*/"&"/'
  echo ", $(wc -c <"$path")},"
done
echo '{0, 0, 0}};'
