# A narrow head on frozen SigLIP, which trains on a CPU.
#   camvr data build scenes --out data/scenes
#   camvr train-search --config recipes/search/siglip_cpu.yaml --val_data data/scenes/val.json
encoder: google/siglip-base-patch16-224
train_data: data/scenes/train.json
output_dir: runs/maqiu

memory_dim: 128
visual_history: 20
dropout: 0.0
temperature: 0.015

module_learning_rate: 2.0e-3
lr_scheduler_type: cosine
warmup_steps: 20
max_steps: 400
per_device_train_batch_size: 64
eval_steps: 100
logging_steps: 25
