# Qwen3-VL-8B with LoRA, on 8 GPUs. It runs on fewer as it is.
#   deepspeed --num_gpus 8 recipes/train.py --config recipes/configs/qwen3_vl_8b_lora.yaml --train_data train.jsonl
backbone: Qwen/Qwen3-VL-8B-Instruct
output_dir: runs/qwen3-vl-8b-lora
deepspeed: recipes/deepspeed/zero2.json
max_image_tokens: 576 # the model's own limit is 16,384, for every turn

lora_rank: 64
lora_alpha: 128
lora_targets: all
learning_rate: 1.0e-4
module_learning_rate: 1.0e-4
bptt_turns: 16
cache_features: false # it would take 1 MB or more for each image

num_train_epochs: 3
global_batch_size: 32
per_device_train_batch_size: 1
optim: adamw_torch
lr_scheduler_type: cosine
warmup_steps: 0.03
bf16: true
gradient_checkpointing: true

logging_steps: 10
save_steps: 500
save_total_limit: 2
