# The demo's training. First build its data:
#   camvr data build mtif --suite basic --out runs/mtif \
#     --dialogues 2064 --val_dialogues 32 --test_dialogues 32 --train_scenes 48
backbone: HuggingFaceTB/SmolVLM-256M-Instruct
train_data: runs/mtif/train.jsonl
output_dir: runs/smolvlm-256m-mtif
seed: 0

lora_rank: 8
recall_tokens: 64 # some three turns, so that most dialogues do not fit
independent_turn_share: 0.25 # most of the turns without depends_on are answered "OK."

max_steps: 100
per_device_train_batch_size: 2
learning_rate: 1.5e-3
module_learning_rate: 1.0e-3
lr_scheduler_type: cosine
warmup_steps: 0.04
logging_steps: 10
save_steps: 10
save_total_limit: 2
