# Teaches an untrained memory from a file with no labels, with the decoder as its only teacher: 15 minutes on one core.
#   for split in train dev; do camvr data build sgd --annotations sgd/$split --out $split.jsonl; done
#   python -m eval.benchmarks.memory.sample train.jsonl --domains Banks Services --strip --out bare.jsonl
#   python -m eval.benchmarks.memory.sample dev.jsonl --domains Banks Services --out held.jsonl
#   camvr train --config recipes/configs/memory_unlabelled.yaml --train_data bare.jsonl
#   camvr eval --model runs/memory-unlabelled --data held.jsonl --metrics evidence --recall_tokens 256 --out runs/held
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
