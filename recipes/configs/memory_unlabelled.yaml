# Teaches an untrained memory from a file with no labels. The decoder stays frozen, and is the only teacher:
#   camvr train --config recipes/configs/memory_unlabelled.yaml --train_data mine.jsonl
backbone: HuggingFaceTB/SmolVLM-256M-Instruct
output_dir: runs/memory-unlabelled

memory_from: none
use_focus: false
recall_tokens: 96 # short prompts, for a CPU
independent_turn_share: 0
teacher_share: 1

max_steps: 60
per_device_train_batch_size: 2
module_learning_rate: 2.0e-3
