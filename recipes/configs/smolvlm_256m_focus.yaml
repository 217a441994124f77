# Trains the focus alone, from boxes. The decoder does not run, and the answers stay the backbone's.
#   camvr data build objects --annotations instances_train.json --images train --pointing --rounds 5 --out pointing.jsonl
backbone: HuggingFaceTB/SmolVLM-256M-Instruct
train_data: pointing.jsonl
output_dir: runs/focus
seed: 0

focus_grid: 16
independent_turn_share: 0 # no answer is taught
teacher_share: 1.0 # for a probe that has no boxes
memory_learning_rate: 0

max_steps: 200
per_device_train_batch_size: 16
module_learning_rate: 5.0e-3
weight_decay: 0.5
lr_scheduler_type: cosine
warmup_steps: 0.05
logging_steps: 20
save_steps: 100
