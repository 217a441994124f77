# A starting point for your own dialogues:
#   camvr train --config recipes/configs/smolvlm_256m.yaml --train_data mine.jsonl
backbone: HuggingFaceTB/SmolVLM-256M-Instruct
output_dir: runs/smolvlm-256m

lora_rank: 8

num_train_epochs: 1
per_device_train_batch_size: 2
learning_rate: 3.0e-4
lr_scheduler_type: cosine
warmup_steps: 0.04
logging_steps: 10
save_steps: 50
save_total_limit: 2
