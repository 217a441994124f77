#!/usr/bin/env bash
# Two machines of 8 GPUs. Submit from the clone, with its environment active. The clone, the data and output_dir must
# be on a file system that both machines share. Further flags are passed on:
#   sbatch recipes/multi_node.slurm --config recipes/configs/llava_1_5_13b.yaml --train_data train.jsonl
# The recipe's global_batch_size stays as it is. If the job is requeued, it resumes from the last whole checkpoint.
#SBATCH --job-name=camvr
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --requeue
set -euo pipefail

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)

srun --kill-on-bad-exit torchrun \
  --nnodes "$SLURM_NNODES" --nproc_per_node 8 \
  --rdzv_backend c10d --rdzv_id "$SLURM_JOB_ID" --rdzv_endpoint "$first_node:29500" \
  recipes/train.py "$@"
