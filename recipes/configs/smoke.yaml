# Tries a launch in under a minute, on a tiny random LLaVA and generated data. It downloads nothing and learns nothing.
#   deepspeed --num_accelerators 2 recipes/train.py --config recipes/configs/smoke.yaml --deepspeed recipes/deepspeed/zero3.json
# On GPUs, add: --use_cpu false --bf16 true
backbone: tiny:llava
train_data: tiny:mtif
val_data: tiny:mtif
output_dir: runs/smoke
use_cpu: true

recall_tokens: 96 # so that some dialogues do not fit
focus_gate: true
focus_grid: 4
lora_rank: 4

max_steps: 4
per_device_train_batch_size: 2
learning_rate: 1.0e-3
module_learning_rate: 1.0e-3
adam_epsilon: 1.0e-5 # keeps rounding errors small, so that launches can be compared weight by weight
logging_steps: 1
save_steps: 2
