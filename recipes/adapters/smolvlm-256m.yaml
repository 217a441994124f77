# The training of the adapter in recipes/adapters/smolvlm-256m. docs/adapter.md builds the data.
backbone: HuggingFaceTB/SmolVLM-256M-Instruct
train_data:
  # Most of a batch is pointing, which needs no decoder. The run sees the others about once, and half of MTIF.
  - {path: data/adapter/pointing.jsonl, weight: 0.8125, independent_turn_share: 0}
  - {path: data/adapter/everyday/train.jsonl, weight: 0.125, independent_turn_share: 0.25}
  - {path: data/adapter/presence.jsonl, weight: 0.05, independent_turn_share: 0}
  - {path: data/adapter/mtif/train.jsonl, weight: 0.0125, independent_turn_share: 0} # such turns are answered "OK."
output_dir: runs/smolvlm-256m-adapter
seed: 0

focus_grid: 16
focus_again: crop
teacher_share: 0 # boxes teach the focus
memory_learning_rate: 0 # it stays the memory that ships, since these dialogues are too short to teach it
lora_rank: 16
lora_targets: all
save_dtype: bfloat16

max_steps: 250
per_device_train_batch_size: 16
learning_rate: 7.0e-4
module_learning_rate: 4.0e-3
weight_decay: 0.5
lr_scheduler_type: cosine
warmup_steps: 0.04
logging_steps: 10
save_steps: 50
save_total_limit: 2
