# Makes the trained memory that ships in camvr/dialogue/shipped. docs/memory.md builds its data.
backbone: HuggingFaceTB/SmolVLM-256M-Instruct # it only counts tokens: the result serves every backbone
train_data:
  - {path: data/memory/sgd-0.jsonl, weight: 0.17}
  - {path: data/memory/sgd-1.jsonl, weight: 0.17}
  - {path: data/memory/sgd-2.jsonl, weight: 0.17}
  - {path: data/memory/persona.jsonl, weight: 0.05}
  - {path: recipes/data/chats.jsonl, weight: 0.07}
  - {path: data/memory/facts.jsonl, weight: 0.3}
  - {path: data/memory/albums.jsonl, weight: 0.07}
output_dir: runs/memory
seed: 0

answer_loss: false # every question has its depends_on
memory_from: none
use_focus: false

max_steps: 1000
per_device_train_batch_size: 4
module_learning_rate: 2.0e-3
weight_decay: 1.5 # with much less, it learns these topics and does worse on others
lr_scheduler_type: cosine
warmup_steps: 0.03
logging_steps: 100
save_steps: 500
