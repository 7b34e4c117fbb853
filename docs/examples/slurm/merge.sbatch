#!/bin/bash
#SBATCH --job-name=fntune-merge
#SBATCH --time=0:10:00
# Runs when every task of the search has ended, and fails if any of them did.
set -euo pipefail
shopt -s nullglob

shards=$1 database=$2 tasks=$3
finished=("$shards"/*.done)
# A task that was killed as it made its database leaves an empty file.
mapfile -d '' written < <(find "$shards" -name '*.db' ! -empty -print0)

if ((${#written[@]} > 0)); then
  "${FNTUNE:-fntune}" db merge "${written[@]}" --db "$database"
fi
if ((${#finished[@]} < tasks)); then
  echo "Only ${#finished[@]} of $tasks tasks finished; see their logs. Submit again to tune what is left." >&2
  exit 1
fi
