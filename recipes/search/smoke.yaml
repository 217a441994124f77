# Tries a launch in under a minute, on a tiny random BLIP and generated data. It downloads nothing and learns nothing.
#   deepspeed --num_accelerators 2 recipes/train_maqiu.py --config recipes/search/smoke.yaml --deepspeed recipes/deepspeed/zero3.json
# On GPUs, add: --use_cpu false --bf16 true
encoder: tiny:blip
train_data: tiny:scenes
val_data: tiny:scenes
output_dir: runs/maqiu-smoke
use_cpu: true

memory_tokens: 4
visual_history: 3
train_text_encoder: true
hard_negatives: 4

max_steps: 4
per_device_train_batch_size: 2
learning_rate: 1.0e-3
module_learning_rate: 1.0e-2
logging_steps: 1
save_steps: 2
