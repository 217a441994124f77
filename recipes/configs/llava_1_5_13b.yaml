# LLaVA-1.5-13B with the CAMVR paper's settings: 8 GPUs, batch 32, AdamW at 1e-5, cosine, 3 of its 3-5 epochs.
#   deepspeed --num_gpus 8 recipes/train.py --config recipes/configs/llava_1_5_13b.yaml --train_data train.jsonl
backbone: llava-hf/llava-1.5-13b-hf
output_dir: runs/llava-1-5-13b
deepspeed: recipes/deepspeed/zero3.json

unfreeze: [projector, decoder] # the paper does not say; LLaVA's own fine-tuning trains these
learning_rate: 1.0e-5
module_learning_rate: 1.0e-5
random_crop: true
focus_gate: true # Eq. 16

num_train_epochs: 3
global_batch_size: 32
per_device_train_batch_size: 2
optim: adamw_torch
lr_scheduler_type: cosine
warmup_steps: 0.03
bf16: true
gradient_checkpointing: true

logging_steps: 10
save_steps: 500
save_total_limit: 2
