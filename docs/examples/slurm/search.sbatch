#!/bin/bash
#SBATCH --job-name=fntune-search
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --time=1:00:00
# One task of the array that submit.sh starts. It writes a database of its own.
set -euo pipefail

shards=$1 database=$2
shift 2
own=$shards/$SLURM_ARRAY_TASK_ID.db

# Points that are tuned already are then not searched again.
if [[ -e $database ]]; then
  "${FNTUNE:-fntune}" db import "$database" --db "$own"
fi
"${FNTUNE:-fntune}" search --device cuda "$@" --db "$own" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
touch "$shards/$SLURM_ARRAY_TASK_ID.done"
