#!/usr/bin/env bash
# A table on one node of eight A40s, with two trials on each. From the root of a clone:
#
#     .venv/bin/holder data --for table5        # on the login node, which has a network
#     sbatch scripts/eight_a40s.sbatch table5
#
# If the time runs out, submit it again: it goes on from its checkpoints.
#SBATCH --job-name=holder
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --gres=gpu:a40:8
#SBATCH --cpus-per-task=32
#SBATCH --mem=128G
#SBATCH --time=12:00:00
#SBATCH --requeue
set -euo pipefail
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK"
exec .venv/bin/holder reproduce "$@" --jobs 16
