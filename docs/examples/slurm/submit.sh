#!/bin/bash
# Tunes specs on many GPUs: an array job that searches, and a job that waits for it and merges what it found.
#
#   submit.sh TASKS DATABASE OP... [options of `fntune search`]
#
# DATABASE may be a dump. It and the working directory must be on a file system that the nodes share. Name the
# partition and the account in SBATCH_PARTITION and SBATCH_ACCOUNT, and the program in FNTUNE if it is not on the PATH.
set -euo pipefail

if (($# < 3)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 TASKS DATABASE OP... [options of fntune search]" >&2
  exit 2
fi
tasks=$1 database=$2
shift 2
here=$(dirname "$0")
shards=$(mktemp -d fntune-shards-XXXXXX)

# --parsable prints JOB, or JOB;CLUSTER.
search=$(sbatch --parsable --array="0-$((tasks - 1))" --output="$shards/search-%a.log" \
  "$here/search.sbatch" "$shards" "$database" "$@")
# afterany, so that the points which are finished are kept even if a task runs out of time.
merge=$(sbatch --parsable --dependency="afterany:${search%;*}" --output="$shards/merge.log" \
  "$here/merge.sbatch" "$shards" "$database" "$tasks")
echo "Job ${search%;*} searches and job ${merge%;*} merges. Their logs are in $shards."
