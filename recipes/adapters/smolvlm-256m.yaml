# Trains SmolVLM-256M on the data of the adapter in recipes/adapters/smolvlm-256m. First build that:
#   camvr data build mtif --out data/mtif --dialogues 6140 --val_dialogues 40 --test_dialogues 100 --train_scenes 200
#   camvr data build everyday --out data/everyday
backbone: HuggingFaceTB/SmolVLM-256M-Instruct
train_data:
  - {path: data/mtif/train.jsonl, weight: 0.75, independent_turn_share: 0.15} # most such turns are answered "OK."
  - {path: data/everyday/train.jsonl, weight: 0.25}
output_dir: runs/smolvlm-256m-adapter
seed: 0

lora_rank: 16
lora_targets: all
save_dtype: bfloat16

# The quickest on a processor with bfloat16.
bf16: true
use_cpu: true
attn_implementation: eager

max_steps: 900
per_device_train_batch_size: 2
learning_rate: 1.0e-3
module_learning_rate: 1.0e-3
lr_scheduler_type: cosine
warmup_steps: 0.03
logging_steps: 25
save_steps: 100
